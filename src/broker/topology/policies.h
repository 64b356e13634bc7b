/* Puts a vhost's policies in force. */
#pragma once

#include "base/log.h"
#include "broker/vhost.h"

struct policy_definition {
    struct bytes name;
    struct bytes pattern;
    struct bytes apply_to;
    struct bytes definition;
};

/* Appends to `policies`, which go from the highest priority down. */
bool policy_add(struct list *policies, const struct policy_definition *definition,
                struct problem *problem);

/* Takes all of both lists in place of the vhost's own, and applies them to what exists. */
void policies_replace(struct vhost *vhost, struct list *policies, struct list *operator_policies);
