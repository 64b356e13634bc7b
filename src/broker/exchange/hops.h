/* The brokers that a federated message or binding has passed. Each hop is a table in an array, the
 * latest first. */
#pragma once

#include "codec/table.h"

#define RECEIVED_FROM_HEADER "x-received-from"
#define BOUND_FROM_ARGUMENT "x-bound-from"
#define MAX_HOPS_ARGUMENT "x-max-hops"
#define DOWNSTREAM_NAME_ARGUMENT "x-downstream-name"
#define DOWNSTREAM_VHOST_ARGUMENT "x-downstream-vhost"

/* Marks the queues and exchanges that a link declares for itself. */
#define PURPOSE_ARGUMENT "x-internal-purpose"

/* A vhost of a cluster. */
struct place {
    struct bytes cluster_name;
    struct bytes vhost;
};

/* The items of the array under `name`, or no bytes. */
struct bytes hops_in(struct bytes table, const char *name);

bool hops_include(struct bytes hops, struct place place);

/* Whether a message with these headers may make one more hop, to `next`. */
bool hops_allow(struct bytes headers, int64_t max_hops, struct place next);
