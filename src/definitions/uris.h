/* The member of a parameter's value that is an AMQP URI, or a list of them. */
#pragma once

#include "base/log.h"
#include "broker/auth/user.h"
#include "codec/json.h"

/* `author` is as for a component's check. A URI without a vhost stands for `default_vhost`. */
bool uris_check(const json_t *value, const char *key, const struct user *author,
                struct bytes default_vhost, struct problem *problem);

/* Replaces the member by one without passwords. */
void uris_mask(json_t *value, const char *key);
