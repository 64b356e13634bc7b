#include "broker/queue/settlement.h"

#include "broker/queue/booking.h"
#include "broker/queue/budget.h"
#include "broker/queue/dead_letter.h"
#include "broker/queue/delayed_retry.h"
#include "broker/queue/head.h"
#include "broker/queue/limits.h"
#include "broker/queue/paging.h"

struct put_off {
    struct entry *entry;
    enum settlement settlement;
};

void queue_note_delivery(struct queue *queue, struct entry *entry, bool awaits_ack)
{
    queue_count_departure(queue, entry);
    if (entry->deliveries < INT32_MAX)
        entry->deliveries++;
    entry->is_consumed = !awaits_ack;
    entry_move(queue, entry, awaits_ack ? ENTRY_DELIVERED : ENTRY_SETTLED);
    if (awaits_ack && queue->is_stored)
        paging_page_out_delivered(queue, entry);
}

static void settle(struct queue *queue, struct entry *entry, enum settlement settlement)
{
    if (queue->receipts && entry_is_booked(queue, entry))
        settlement = SETTLE_ACK;
    bool returns = settlement_requeues(settlement) && !queue->deleted;
    if (returns)
        receipts_check_before_delivery(queue);
    entry->is_consumed = settlement == SETTLE_ACK;
    if (settlement == SETTLE_REJECT)
        dead_letter_entry(queue, entry, DEATH_REJECTED);
    else if (returns && entry_is_over_delivery_limit(queue, entry))
        dead_letter_entry(queue, entry, DEATH_DELIVERY_LIMIT);
    else if (returns && back_off_applies(&queue->settings.back_off, settlement))
        delayed_retry_begin(queue, entry);
    else
        entry_move(queue, entry, returns ? ENTRY_REQUEUED : ENTRY_SETTLED);
    queue->trims_first |= returns && !queue->type->redelivers_before_trimming;
    queue->broker->progressed |= queue->broker->memory_alarm;
    if (returns || queue->ready.count || queue_is_shared(queue))
        queue_schedule(queue);
}

/* What removes a durable message is never put off, since any save from now on must show it. */
void queue_settle(struct queue *queue, struct entry *entry, enum settlement settlement)
{
    if ((queue->is_stored && !settlement_requeues(settlement)) ||
        (queue->settlements.count == 0 && budget_take(queue, WORK_RELEASE, 0)))
        settle(queue, entry, settlement);
    else
        *RING_PUSH(&queue->settlements, struct put_off) = (struct put_off){entry, settlement};
}

bool queue_finish_settling(struct queue *queue)
{
    struct ring *ring = &queue->settlements;
    while (ring->count) {
        if (!budget_take(queue, WORK_RELEASE, 0))
            return false;
        struct put_off first = *RING_AT(ring, 0, struct put_off);
        RING_POP(ring, struct put_off);
        settle(queue, first.entry, first.settlement);
        if (ring->count == 0)
            ring_free(ring);
    }
    return true;
}
