#include "broker/transfer/flow.h"

#include "broker/queue/budget.h"
#include "broker/queue/head.h"
#include "broker/queue/limits.h"
#include "broker/queue/paging.h"
#include "broker/queue/receipts.h"
#include "broker/queue/sharing.h"
#include "broker/session/delivery.h"
#include "broker/transfer/stream_flow.h"
#include "broker/watcher.h"

static bool is_paused(const struct queue *queue)
{
    return queue->is_stored && (queue->journal->is_stalled || queue_is_being_emptied(queue) ||
                                receipts_hold_deliveries(queue));
}

/* A message that is due this very millisecond still goes to a consumer that is waiting. That is
 * what a TTL of 0 means. */
static void deliver(struct queue *queue)
{
    int64_t before_now = queue->broker->clock.now - 1;
    for (struct entry *head; (head = queue_drop_expired(queue, before_now));) {
        struct consumer *consumer = consumer_with_turn(queue);
        if (!consumer)
            return;
        if (!head->message) {
            queue->needs_bodies = true;
            return;
        }
        if (!budget_take(queue, WORK_HEAD, head->size))
            return;
        delivery_to_consumer(consumer, head);
    }
}

void queue_flow(struct queue *queue)
{
    if (queue->type->is_stream) {
        stream_flow(queue);
        return;
    }
    struct clock *clock = &queue->broker->clock;
    if (!queue_finish_settling(queue) || queue->actions.waiting)
        return;
    if (queue_is_shared(queue))
        sharing_hand_back(queue);
    if (queue->trims_first) {
        queue_drop_expired(queue, clock->now);
        queue_trim(queue);
        queue->trims_first = queue_needs_trimming(queue);
    }
    if (!is_paused(queue))
        deliver(queue);
    queue_drop_expired(queue, clock->now);
    queue_trim(queue);
    queue->trims_first |= queue_needs_trimming(queue) && !consumer_with_turn(queue);
    const struct entry *head = queue_drop_expired(queue, clock->now);
    if (head && entry_deadline(head) != NEVER)
        timer_set_by(clock, &queue->expiry_timer, entry_deadline(head));
    if (head && !head->dated)
        queue->needs_bodies = true;
    if (queue->is_stored)
        paging_request(queue);
    if (queue->ready.count == 0 && queue_is_shared(queue))
        queue->journal->store->ran_empty(queue->stored);
    watcher_note_demand(queue->broker, &queue->target);
}

void queue_enqueue(struct queue *queue, struct message *message)
{
    uint8_t level = queue_level_of(queue, message);
    entry_add(queue, &(struct entry){
                         .message = message_retain(message),
                         .event.id = entry_new_id(queue, level),
                         .enqueued_at = queue->broker->clock.now,
                         .ttl = entry_ttl_for(message, queue->settings.message_ttl),
                         .size = message->body_size,
                         .level = level,
                         .dated = true,
                     });
    queue_flow(queue);
}

struct outcome queue_catch_up(struct queue *queue)
{
    queue_flow(queue);
    return queue->settlements.count || queue->actions.waiting || queue_must_drop_head(queue)
               ? NOT_YET
               : receipts_catch_up(queue);
}

struct outcome queue_next(struct queue *queue, struct entry **entry)
{
    paging_note_drain(queue, queue_head(queue));
    queue->sharing.polled_until = queue->drained_until;
    TRY(queue_catch_up(queue));
    *entry = queue_head(queue);
    if (queue->ready.count == 0)
        return DONE;
    if (*entry && !(*entry)->message) {
        queue->needs_bodies = true;
        paging_request(queue);
    }
    return *entry && (*entry)->message && !is_paused(queue) ? DONE : NOT_YET;
}
