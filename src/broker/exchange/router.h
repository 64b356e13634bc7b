/* Finds the queues that a message goes to: each once, whatever the paths and cycles. */
#pragma once

#include "broker/exchange/route.h"

/* Each of these replaces what `route` held. `exchange` may be NULL, which leads nowhere. */
void route_find(struct route *route, struct exchange *exchange, const struct routing *routing);
void route_message(struct route *route, struct exchange *exchange, const struct message *message);
void route_to_queue(struct route *route, struct queue *queue); /* which may be NULL too */
void route_to_target(struct route *route, struct target *target, const struct message *message);

/* As route_message, for a message that will not be sent: no exchange remembers it. */
void route_try(struct route *route, struct exchange *exchange, const struct message *message,
               struct route_observer *observer);

/* The queues that some message with this routing key, or with any if it is NULL, could reach now or
 * after a delay. A binding that goes by headers, by a hash or by chance counts as matching. */
void route_find_possible(struct route *route, struct exchange *exchange, const struct bytes *key);
