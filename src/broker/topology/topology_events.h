/* The events of queues, exchanges and bindings. Call these when the change has taken effect, which
 * for what is stored is at its commit. They do nothing while no events are wanted. */
#pragma once

#include "broker/exchange/binding.h"
#include "broker/queue/queue.h"

void event_target_created(struct target *target, struct bytes user);
void event_target_deleted(struct target *target, struct bytes user);
void event_binding_created(const struct binding *binding, struct bytes user);
void event_binding_deleted(const struct binding *binding, struct bytes user);

/* After the queue's policies have been chosen anew. Either former one may be NULL. */
void event_queue_policy(const struct queue *queue, const struct policy *former,
                        const struct policy *former_of_operator);
