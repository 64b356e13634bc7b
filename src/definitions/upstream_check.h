/* The components federation-upstream and federation-upstream-set: see components.h. */
#pragma once

#include "base/log.h"
#include "broker/auth/user.h"
#include "codec/json.h"

#define UPSTREAM_COMPONENT "federation-upstream"
#define UPSTREAM_SET_COMPONENT "federation-upstream-set"

/* In the order of enum shovel_ack_mode. */
extern const char *const upstream_ack_modes[];

bool upstream_check(json_t *parameter, const struct user *author, struct problem *problem);
bool upstream_set_check(json_t *parameter, const struct user *author, struct problem *problem);
json_t *upstream_without_secrets(const json_t *value);
