/* The parameters of the component "shovel", with the keys of RabbitMQ 3.8 to 4.2. */
#pragma once

#include "broker/auth/user.h"
#include "client/uri.h"
#include "codec/json.h"

#define SHOVEL_COMPONENT "shovel"

/* The two functions of its struct component. */
bool shovel_check(json_t *parameter, const struct user *author, struct problem *problem);
json_t *shovel_without_secrets(const json_t *value);

/* The member of a checked value under that key, or else under the name that the key had before
 * RabbitMQ 3.7. Borrowed, or NULL. */
json_t *shovel_member(const json_t *value, const char *key);

/* A new array of the URIs under "src-uri" or "dest-uri", which may have just one. */
json_t *shovel_uris(const json_t *value, const char *key);
