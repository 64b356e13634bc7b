/* The broker's view of one logged-in connection, and the events that it sends there. */
#pragma once

#include "broker/vhost.h"

struct client;
struct consumer;
struct user;

/* A message on its way to a client. */
struct delivery {
    const struct consumer *consumer; /* NULL for basic.get */
    struct message *message;
    uint64_t tag;
    bool redelivered;
    uint32_t delivery_count; /* for x-delivery-count, which is left out if 0 */
    bool has_offset;
    int64_t offset;         /* in a stream */
    uint32_t remaining;     /* for basic.get */
    const char *receipt;    /* or NULL; it lasts only until `deliver` returns */
    bool drops_own_receipt; /* the publisher's; always if there is a `receipt` */
};

/* The last three may call the broker, and close the session or client. The others only
 * write, though `deliver` may set `congested`. */
struct client_events {
    void (*deliver)(struct session *session, const struct delivery *delivery);
    void (*return_message)(struct session *session, struct message *unroutable);
    void (*confirm)(struct session *session, uint64_t tag, bool multiple, bool accepted);
    void (*cancel)(struct session *session, struct bytes consumer_tag);
    void (*block)(struct client *client, const char *reason); /* NULL to unblock */

    /* What the session waited for may have happened. */
    void (*resume)(struct session *session);
    void (*fail)(struct session *session, struct outcome error);
    void (*force_close)(struct client *client, struct outcome error); /* must close the client */

    char *(*name)(const struct client *client); /* optional; see client_name */
};

enum block_cause { BLOCKED_BY_MEMORY = 1, BLOCKED_BY_STORE = 2 };

struct client {
    struct list link;
    const struct client_events *events;
    struct vhost *vhost;
    struct user *user;     /* NULL for the server itself, to which all is allowed */
    struct bytes acts_for; /* without a user, the one whom events name, if any; borrowed */
    struct grant *grant;
    struct list sessions;
    struct list exclusive_queues;
    size_t journal_weight;
    struct {
        uint64_t turn;
        size_t count;
    } enqueued;         /* its messages that queues in memory got in that loop turn */
    unsigned blocked;   /* of enum block_cause */
    bool is_counted;    /* admission.h */
    bool is_import;     /* its queues were checked against the vhost's limit as a whole */
    bool is_in_process; /* a shovel or a federation link */
    bool congested;     /* it has enough to read for now */
};

void client_open(struct client *client, const struct client_events *events, struct vhost *vhost,
                 struct user *user);

/* Empty for the server itself. */
struct bytes client_user_name(const struct client *client);

/* That of its connection, which the caller frees. Empty for NULL, and for one without. */
char *client_name(const struct client *client);

void client_block(struct client *client, enum block_cause cause);
void client_unblock(struct client *client, enum block_cause cause);

/* Closes its connections with 320. Their durable auto-delete queues stay, as over a restart. */
void vhost_close_clients(struct vhost *vhost, const char *reason);
