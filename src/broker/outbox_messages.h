/* Puts messages into an outbox, within its bounds, and takes them out. */
#pragma once

#include "broker/broker.h"

/* Copies `body` and what `envelope` and `properties` point to. */
void outbox_add(struct outbox *outbox, struct envelope envelope,
                const struct properties *properties, struct bytes body);

/* The oldest message that is not routed yet, for the caller to release, or NULL. */
struct message *outbox_take(struct outbox *outbox);
