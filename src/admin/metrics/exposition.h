/* Writes Prometheus's text format. The samples of one family must follow its heading together. */
#pragma once

#include <jansson.h>

#include "base/buffer.h"
#include "base/histogram.h"

/* A name that ends in _total is a counter, and any other a gauge. */
void expose_family(struct buffer *out, const char *name);

/* `labels` is an object of strings, or NULL. It is taken over. */
void expose_sample(struct buffer *out, const char *name, json_t *labels, double value);

/* A family with one sample. */
void expose(struct buffer *out, const char *name, json_t *labels, double value);

void expose_histogram(struct buffer *out, const char *name, const struct histogram *histogram,
                      double first_bound);
