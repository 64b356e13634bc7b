/* The queues, the exchange and the bindings, and the way that each message takes through them. */
#pragma once

#include <stdbool.h>

#include "codec/rabbitmq_c.h"

struct name {
    char text[160];
};

/* They are read from the start, and keep their messages. */
bool topology_has_streams(void);

/* The arguments of a queue.declare. They lie in `room`. */
amqp_table_t topology_queue_arguments(amqp_table_entry_t *room);

void topology_declare(void);
void topology_delete(void);

/* Dies if a queue still holds a message. */
void topology_check_empty(void);

amqp_bytes_t topology_exchange(void);

/* These two results lie in `room`. */
amqp_bytes_t topology_queue_name(long queue, struct name *room);
amqp_bytes_t topology_routing_key(long id, struct name *room);

/* The queue that a message must reach, unless it is fanned out to all. */
long topology_queue_of(long id);
