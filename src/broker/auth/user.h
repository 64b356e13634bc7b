/* Accounts that may log in, as the configuration last gave them. */
#pragma once

#include <jansson.h>

#include "broker/auth/grant.h"
#include "broker/auth/password.h"
#include "broker/broker.h"

/* Each level of the HTTP API. A tag gives its own, and some others. */
enum user_tag {
    TAG_MANAGEMENT = 1,
    TAG_POLICYMAKER = 2,
    TAG_MONITORING = 4,
    TAG_ADMINISTRATOR = 8,
    TAG_IMPERSONATOR = 16, /* may publish with any user_id */
};

/* The keyed digest of a password that a slow hash has checked. */
struct checked_password {
    bool is_set;
    uint8_t digest[32];
};

struct user_counts {
    size_t connections;
    size_t channels;
};

struct user {
    struct map_node node;
    struct bytes name;
    const struct hashing *hashing;
    struct bytes password_hash; /* none if no password logs in */
    unsigned tags;              /* of enum user_tag */
    struct map grants;          /* by vhost */
    struct user_counts limits;  /* SIZE_MAX for none */
    struct user_counts here;
    struct user_counts elsewhere; /* on other servers, as they last told */
    struct checked_password right;
    struct checked_password wrong;
    bool has_had_check; /* of a slow hash, since the password was set */
    bool is_listed;     /* while a configuration is being applied */
};

static inline bool user_is_limited(const struct user *user)
{
    return user->limits.connections != SIZE_MAX || user->limits.channels != SIZE_MAX;
}

struct user *user_find(const struct broker *broker, struct bytes name);
void user_destroy(struct broker *broker, struct user *user);

/* Makes the users and their grants those of the broker's configuration. Users that it lacks remain,
 * with `is_listed` false, until users_drop_unlisted: clients may still point to them. */
void users_load(struct broker *broker);
void users_drop_unlisted(struct broker *broker);

/* NULL if the user has no permission there. Valid until the configuration changes. */
struct grant *grant_find(const struct user *user, struct bytes vhost);
