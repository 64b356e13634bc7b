/* Writes Prometheus's text format. The samples of one family must follow its heading together. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "base/buffer.h"
#include "base/histogram.h"

/* A file that adds to `out`, at the latest when it is closed. */
FILE *exposition_open(struct buffer *out);

/* A name that ends in _total is a counter, and any other a gauge. */
void expose_family(FILE *out, const char *name);

/* `labels` is an object of strings, or NULL. It is taken over. */
void expose_sample(FILE *out, const char *name, json_t *labels, double value);

/* A family with one sample. */
void expose(FILE *out, const char *name, json_t *labels, double value);

void expose_histogram(FILE *out, const char *name, const struct histogram *histogram,
                      double first_bound);
