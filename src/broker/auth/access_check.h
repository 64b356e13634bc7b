/* Checks users, vhosts and permissions in the form that RabbitMQ's HTTP API and definitions files
 * give them. Each call also brings its item into the form that the configuration holds. */
#pragma once

#include <jansson.h>

#include "base/log.h"

/* That the member `key` is a string of at most 255 bytes. */
bool name_check(const json_t *item, const char *key, bool may_be_empty, struct problem *problem);

/* A `password` is left for the caller to hash. `problem` never quotes it. */
bool user_check(json_t *user, struct problem *problem);

bool vhost_check(json_t *vhost, struct problem *problem);
bool permission_check(json_t *permission, struct problem *problem);
bool topic_permission_check(json_t *permission, struct problem *problem);
