/* Copies what clients publish and receive to amq.rabbitmq.trace. Call these only if the session's
 * vhost `is_traced`. */
#pragma once

#include "broker/exchange/route.h"
#include "broker/queue/queue.h"
#include "broker/session/session.h"

/* A new reference to what is to be published. A copy that one of the server's own shovels brings
 * back is marked as one again, or it would go round for ever. */
struct message *firehose_recognize(const struct session *session, struct message *message);

void firehose_publish(const struct session *session, const struct message *message,
                      const struct route *route);
void firehose_deliver(const struct session *session, const struct message *message,
                      const struct queue *queue, bool redelivered);
