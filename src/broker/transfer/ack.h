/* Settles a session's deliveries: at once, or when its transaction commits. */
#pragma once

#include "broker/session/delivery.h"
#include "broker/transfer/dispatch.h"

/* With `multiple`, also all before `tag`, or all there are if `tag` is 0. In a transaction, this
 * only stages the settlement. */
struct outcome deliveries_settle(struct session *session, uint64_t tag, bool multiple,
                                 enum settlement settlement);

/* Acks the queue's deliveries that are booked, of which there are `count`. Their clients may still
 * settle those tags, to no effect. */
void deliveries_settle_booked(struct queue *queue, size_t count);

void deliveries_requeue_all(struct session *session, enum settlement settlement);

/* Requeues all, staged or not. */
void deliveries_close(struct session *session);

/* Whether a staged settlement is for a stored queue. */
bool deliveries_need_store(const struct session *session);
void deliveries_commit(struct session *session, struct dispatch *dispatch);

/* Undoes the staged settlements but for the first `kept`. */
void deliveries_roll_back(struct session *session, size_t kept);
