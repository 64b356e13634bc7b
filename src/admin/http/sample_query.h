/* The past samples that a query asks for, with RabbitMQ's pairs of NAME_age and NAME_incr. */
#pragma once

#include <event2/keyvalq_struct.h>
#include <jansson.h>

#include "base/buffer.h"
#include "base/log.h"

struct sampler;

enum sample_group { SAMPLED_LENGTHS, SAMPLED_MESSAGES, SAMPLED_BYTES, SAMPLE_GROUP_COUNT };

/* In milliseconds. All zero if the group is not asked for. */
struct sample_range {
    int64_t age;
    int64_t step;
};

struct sample_query {
    const struct sampler *sampler;
    int64_t time; /* at which it was asked, on the wall clock */
    struct sample_range ranges[SAMPLE_GROUP_COUNT];
};

/* Adds to `item`, which describes `object`, the samples that are asked for. */
typedef void add_samples_fn(json_t *item, void *object, const struct sample_query *query);

/* Sets the ranges. As on RabbitMQ, a pair counts only if both are integers, and is refused unless
 * both are positive and span at most 500 whole steps. */
bool sample_query_parse(struct sample_query *query, const struct evkeyvalq *parameters,
                        struct problem *problem);

bool sample_query_asks(const struct sample_query *query);

/* Appends parameters that ask another server for the same, each with `&` before it. */
void sample_query_write(const struct sample_query *query, struct buffer *out);
