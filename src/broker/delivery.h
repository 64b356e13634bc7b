/* Messages that a session has been given, until it settles them. */
#pragma once

#include "broker/consumer.h"
#include "broker/flow.h"

struct delivery {
    uint64_t tag;
    struct entry *entry; /* NULL once settled */
    struct queue *queue;
    struct consumer *consumer; /* NULL for basic.get */
};

void delivery_to_consumer(struct consumer *consumer, struct entry *entry);

/* basic.get. Sends the message as an event, if there is one. */
struct outcome delivery_get(struct session *session, struct queue *queue, bool no_ack, bool *found);

/* With `multiple`, also all before `tag`, or all there are if `tag` is 0. */
struct outcome deliveries_settle(struct session *session, uint64_t tag, bool multiple,
                                 enum settlement settlement);

void deliveries_requeue_all(struct session *session);
