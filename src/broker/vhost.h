/* A namespace of exchanges and queues. */
#pragma once

#include "broker/broker.h"
#include "broker/policy.h"

struct exchange;
struct queue_type;

/* These give the arguments of RESOURCE. */
#define PRINT_RESOURCE(kind, resource_name, vhost)                                                 \
    kind, PRINT_BYTES(resource_name), PRINT_BYTES((vhost)->name)
#define PRINT_QUEUE(queue) PRINT_RESOURCE("queue", (queue)->target.name, (queue)->vhost)
#define PRINT_EXCHANGE(exchange)                                                                   \
    PRINT_RESOURCE("exchange", (exchange)->target.name, (exchange)->vhost)

/* Only a ready vhost takes new clients, or messages for the store. */
enum vhost_state {
    VHOST_READY,
    VHOST_STARTING, /* events from before a crash are still being counted, and must go first */
    VHOST_STOPPING, /* its store is closing, so that another server can take it */
};

struct vhost {
    struct map_node node;
    struct broker *broker;
    struct journal *journal;
    struct bytes name;
    struct map queues;
    size_t reply_queue_count; /* of those, how many are behind direct reply-to */
    struct map exchanges;
    struct exchange *default_exchange;
    struct traffic *traffic;
    struct sample_log samples;
    bool is_traced;
    struct outbox firehose;
    struct list policies;
    struct list operator_policies;
    size_t client_count;
    size_t connection_count; /* those of its clients that count against its limit */
    const struct queue_type *default_queue_type; /* NULL until it is configured */
    enum vhost_state state;
    bool is_closing_clients; /* so nothing durable is auto-deleted as they go */
    bool is_being_deleted;
    uint64_t deletion_ticket;
};

/* The vhost that has amq.rabbitmq.event. It is "/" until one is chosen, whose name is borrowed. */
struct bytes default_vhost_name(void);
void default_vhost_choose(const char *name);

/* NULL unless this server has it, and it is ready for clients. */
struct vhost *vhost_find_ready(const struct broker *broker, struct bytes name);

struct outcome not_found(const char *kind, struct bytes name, const struct vhost *vhost);
