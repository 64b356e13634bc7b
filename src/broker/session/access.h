/* What a user may do in a vhost, checked as RabbitMQ checks it. */
#pragma once

#include "broker/auth/user.h"
#include "broker/session/client.h"

struct exchange;

struct outcome access_queue(const struct client *client, enum access access, struct bytes name);
struct outcome access_exchange(const struct client *client, enum access access, struct bytes name);

/* Refuses nothing unless it is a topic exchange for which the user has a topic permission. */
struct outcome access_topic(const struct client *client, enum access access,
                            const struct exchange *exchange, struct bytes key);

/* The same for an exchange that need not exist, as if it were a topic exchange. */
struct outcome access_topic_named(const struct client *client, enum access access,
                                  struct bytes exchange, struct bytes key);
