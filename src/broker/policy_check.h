/* Checks a policy in the form that RabbitMQ's HTTP API and definitions files give it. */
#pragma once

#include <jansson.h>

#include "base/log.h"

/* Also fills in `priority` and `apply-to` if they are missing. */
bool policy_check(json_t *policy, struct problem *problem);

/* Whether the key only tunes RabbitMQ's own storage or clustering, and so has no effect here. */
bool policy_key_is_idle(const char *key);
