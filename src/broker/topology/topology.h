/* A client's requests to declare, bind and delete, with RabbitMQ's checks in RabbitMQ's order. A
 * reply must wait until the session is caught up. An unchanged redeclare costs the store nothing.
 */
#pragma once

#include "broker/exchange/exchange.h"
#include "broker/queue/queue.h"
#include "broker/session/session.h"

struct binding_definition {
    struct bytes source;
    struct bytes target;
    bool to_exchange;
    struct bytes key;
    struct bytes arguments;
};

struct delete_conditions {
    bool if_unused;
    bool if_empty;
    bool if_vacant; /* empty, with nothing unacked either; for a queue of any type */
};

/* Finds a queue that the session may read. */
struct outcome topology_find_queue(struct session *session, struct bytes name,
                                   struct queue **queue);

/* NOT_YET, once, while messages that others published earlier are still being committed. */
struct outcome topology_await_incoming(struct session *session, const struct queue *queue);

/* For a stream, the same, and then until all that has committed has its offset. */
struct outcome topology_await_offsets(struct session *session, const struct queue *queue);

struct outcome topology_declare_queue(struct session *session, struct queue_definition definition,
                                      bool passive, struct queue **queue);
struct outcome topology_delete_queue(struct session *session, struct bytes name,
                                     struct delete_conditions conditions, uint32_t *message_count);

struct outcome topology_declare_exchange(struct session *session,
                                         struct exchange_definition definition, bool passive);
struct outcome topology_delete_exchange(struct session *session, struct bytes name, bool if_unused);

struct outcome topology_bind(struct session *session, struct binding_definition definition);
struct outcome topology_unbind(struct session *session, struct binding_definition definition);
