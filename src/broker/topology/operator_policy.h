/* An operator policy is a second policy on a queue, which only an administrator can set or lift. */
#pragma once

#include <jansson.h>

#include "base/bytes.h"
#include "base/log.h"

/* The runtime parameters that hold them. A value is a policy without its vhost and name. */
#define OPERATOR_POLICY_COMPONENT "operator_policy"

/* As policy_check, for the keys that it may have. Removes the members that no policy has. */
bool operator_policy_check(json_t *policy, struct problem *problem);

/* Takes the two definitions, and gives the one that counts. All are field tables, and the caller
 * frees the last. */
struct bytes operator_policy_merge(struct bytes of_operator, struct bytes of_user);
