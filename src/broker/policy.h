/* A policy gives settings to the queues and exchanges whose names match. Of those that match, only
 * the one with the highest priority applies. */
#pragma once

#include "base/list.h"
#include "base/pattern.h"
#include "broker/arguments.h"

/* The keys that federate a queue or exchange. A policy has at most one. */
#define UPSTREAM_KEY "federation-upstream"
#define UPSTREAM_SET_KEY "federation-upstream-set"
#define UPSTREAM_PATTERN_KEY "federation-upstream-pattern"

struct policy {
    struct list link;
    struct bytes name;
    struct pattern *pattern;
    unsigned subjects;       /* of enum applies_to */
    struct bytes definition; /* a field table */
};

/* A list of policies goes from the highest priority down. */
void policies_free(struct list *policies);

/* NULL if none applies. */
const struct policy *policy_for(const struct list *policies, enum applies_to subject,
                                struct bytes name);

static inline struct bytes policy_settings(const struct policy *policy)
{
    return policy ? policy->definition : NO_BYTES;
}
