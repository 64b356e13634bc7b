/* The kinds of runtime parameter. A parameter is {"vhost", "component", "name", "value"}, and in
 * the configuration also has its "author". Values may hold passwords, so no text here quotes one.
 */
#pragma once

#include "base/log.h"
#include "broker/auth/user.h"
#include "codec/json.h"

struct component {
    const char *name;
    enum user_tag tag; /* that it takes to set or delete one */

    /* The parameter has its four members, and may be brought into normal form. `author` is who sets
     * it, or NULL if no rights are in question: in an import, and in `check`. */
    bool (*check)(json_t *parameter, const struct user *author, struct problem *problem);

    /* Gives a new value without the passwords of a checked one. NULL if values have none. */
    json_t *(*without_secrets)(const json_t *value);
};

/* NULL if there is no such component. */
const struct component *component_named(struct bytes name);

/* Checks all but the vhost and the author's tag. */
bool parameter_check(json_t *parameter, const struct user *author, struct problem *problem);
bool global_parameter_check(json_t *parameter, struct problem *problem);
