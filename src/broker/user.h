/* Accounts that may log in. */
#pragma once

#include "broker/broker.h"

struct user {
    struct map_node node;
    struct bytes name;
    struct bytes
        password_hash; /* RabbitMQ's: four bytes of salt, then SHA-256 of salt and password */
};

struct user *user_create(struct broker *broker, struct bytes name, struct bytes password_hash);
void user_destroy(struct broker *broker, struct user *user);

/* NULL for a wrong name or password, and for `guest` from anywhere but loopback. */
struct user *user_authenticate(struct broker *broker, struct bytes name, struct bytes password,
                               bool from_loopback);
