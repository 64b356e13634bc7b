/* What a queue knows of its receipts: docs/storage.md#receipts. Consumers *book* messages in
 * PostgreSQL, so the queue learns of that only by a *check*, which the store makes. A check also
 * *revokes* the receipts of messages that leave in any other way. Messages are named by id. */
#pragma once

#include "broker/queue/queue.h"

enum { RECEIPT_SIZE = 128 };

/* Gives the queue `receipts`, which it keeps even if a policy stops it from making new ones. */
void receipts_follow(struct queue *queue);

/* A receipt for the message that `event` holds. For a key of zeros, one that is stale already. */
void receipt_format(const struct receipts *receipts, struct event_key event,
                    char receipt[RECEIPT_SIZE]);

/* `state` is one of the queue's. */
void receipts_want_check(struct queue *queue, enum check_state *state);

/* No transaction can book the message after the next check, unless it has already called `ack`. */
void receipts_revoke(struct queue *queue, int64_t id);

/* NOT_YET until a check has begun and ended since the request first came here. */
struct outcome receipts_catch_up(struct queue *queue);

static inline bool check_is_pending(enum check_state state)
{
    return state == CHECK_WANTED || state == CHECK_UNDER_WAY;
}

/* Holds back deliveries until all that is booked by now is known. */
static inline void receipts_check_before_delivery(struct queue *queue)
{
    if (queue->receipts)
        receipts_want_check(queue, &queue->receipts->before_delivery);
}

static inline bool receipts_hold_deliveries(const struct queue *queue)
{
    return queue->receipts && check_is_pending(queue->receipts->before_delivery);
}
