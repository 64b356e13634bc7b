/* Routes an outbox's messages. Queues in memory get them at once, and so even during an outage;
 * durable ones when the store has room, in commits that no client waits for. */
#pragma once

#include "broker/outbox.h"

/* `dropped` is the count that it adds to. */
void outbox_init(struct outbox *outbox, struct broker *broker, uint64_t *dropped);

void outbox_attach(struct outbox *outbox, struct exchange *exchange);

/* Before the exchange goes. Drops what waits for its vhost's queues. */
void outbox_detach(struct outbox *outbox);

void outbox_free(struct outbox *outbox);
