/* Copies what clients publish and receive to amq.rabbitmq.trace. Call these only if the session's
 * vhost `is_traced`. */
#pragma once

#include "broker/exchange/route.h"
#include "broker/queue/queue.h"
#include "broker/session/session.h"

void firehose_publish(const struct session *session, const struct message *message,
                      const struct route *route);
void firehose_deliver(const struct session *session, const struct message *message,
                      const struct queue *queue, bool redelivered);
