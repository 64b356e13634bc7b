/* What an administrator allows one vhost or one user, as opposed to the server's own limits. They
 * are the members of a JSON object. One that is missing or negative does not limit. */
#pragma once

#include "broker/configuration.h"

/* The runtime parameter that holds a vhost's. */
#define VHOST_LIMITS_COMPONENT "vhost-limits"
#define VHOST_LIMITS_NAME "limits"

/* Each ends with NULL. */
extern const char *const vhost_limit_names[];
extern const char *const user_limit_names[];

/* `value` may be NULL, which fails. */
bool limit_check(const char *name, const json_t *value, const char *const *names,
                 struct problem *problem);

/* Checks the member `key` of `item`. Erlang writes an empty object as [], which becomes {}. */
bool limits_check(json_t *item, const char *key, const char *const *names, struct problem *problem);

/* SIZE_MAX if there is none. */
size_t limit_in(const json_t *limits, const char *name);

/* Borrowed from the configuration, or NULL. */
json_t *limits_of_vhost(const struct broker *broker, struct bytes vhost);
