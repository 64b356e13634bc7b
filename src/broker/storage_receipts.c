/* The part of storage.h that concerns receipts. */

#include "broker/queue/booking.h"
#include "broker/transfer/ack.h"

void storage_follow_receipts(struct queue *queue)
{
    receipts_follow(queue);
}

static void move_checks(struct receipts *receipts, enum check_state from, enum check_state to)
{
    enum check_state *const states[] = {&receipts->before_delivery, &receipts->before_reply,
                                        &receipts->after_purge};
    for (size_t i = 0; i < COUNT_OF(states); i++)
        if (*states[i] == from)
            *states[i] = to;
}

struct receipt_check storage_begin_receipt_check(struct queue *queue)
{
    struct receipts *receipts = queue->receipts;
    range_set_add_all(&receipts->revoking, &receipts->to_revoke);
    range_set_free(&receipts->to_revoke);
    move_checks(receipts, CHECK_WANTED, CHECK_UNDER_WAY);
    return (struct receipt_check){&receipts->revoking, receipts->after_purge == CHECK_UNDER_WAY};
}

void storage_set_receipt_key(struct queue *queue, const struct receipt_key *key)
{
    queue->receipts->key = *key;
}

void storage_forget_booked(struct queue *queue)
{
    range_set_free(&queue->receipts->booked);
}

void storage_add_booked(struct queue *queue, const struct range_set *ids)
{
    range_set_add_all(&queue->receipts->booked, ids);
    deliveries_settle_booked(queue, booking_review_loaded(queue));
}

void storage_end_receipt_check(struct queue *queue, const struct range_set *held)
{
    struct receipts *receipts = queue->receipts;
    if (receipts->revoking.count || check_is_pending(receipts->before_delivery) ||
        check_is_pending(receipts->before_reply))
        storage_wake(queue);
    range_set_remove_all(&receipts->revoking, held);
    range_set_add_all(&receipts->revoked, &receipts->revoking);
    range_set_add_all(&receipts->held, held);
    range_set_free(&receipts->revoking);
    if (queue->dead_letters.waiting.count == 0) {
        range_set_free(&receipts->revoked);
        range_set_free(&receipts->held);
    }
    move_checks(receipts, CHECK_UNDER_WAY, CHECK_DONE);
}
