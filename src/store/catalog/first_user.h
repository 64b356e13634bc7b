/* What a new database starts with, in place of `guest` and `/`. */
#pragma once

#include "base/bytes.h"

/* All zero keeps those two. Each string that is NULL has RabbitMQ's default. */
struct first_user {
    const char *name;
    const char *password;
    const char *vhost;
    bool is_left_out; /* there is to be no user and no vhost, as definitions bring their own */

    /* Of the password. Whoever makes a copy for a bootstrap sets them, and the copy owns `hash`. */
    struct bytes hash;
    const char *hashing;
};

struct blocking;
struct problem;

static inline bool first_user_is_chosen(const struct first_user *user)
{
    return user->name || user->password || user->vhost;
}

/* Call it in the transaction of `install`, so that no other session ever sees what it replaces. It
 * changes only a schema that `install` has just created, or one with neither users nor vhosts. */
bool first_user_create(const struct first_user *user, struct blocking *session,
                       struct problem *problem);

/* Release a copy with first_user_free. */
struct first_user first_user_copy(const struct first_user *user);
void first_user_free(struct first_user *user);
