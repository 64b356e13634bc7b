#include "broker/flow.h"

#include "broker/consumer.h"
#include "broker/delivery.h"
#include "broker/paging.h"

static bool exceeds_limits(const struct queue *queue, struct tally extra)
{
    return queue->ready.count + extra.count > queue->settings.max_length ||
           queue->ready.bytes + extra.bytes > queue->settings.max_length_bytes;
}

enum admission queue_admits(const struct queue *queue, const struct message *message)
{
    if (queue->settings.overflow == OVERFLOW_DROP_HEAD)
        return ADMITTED;
    struct tally extra = {queue->incoming.count + 1, queue->incoming.bytes + message->body_size};
    if (!exceeds_limits(queue, extra))
        return ADMITTED;
    return queue->incoming.count && queue->consumer_count ? UNDECIDED : REFUSED;
}

struct entry *queue_head(const struct queue *queue)
{
    if (queue->ready.count == 0)
        return NULL;
    for (int level = queue->settings.max_priority; level >= 0; level--) {
        const struct lane *lane = queue->lanes[level];
        if (lane && (lane->loaded.count || lane->backlog.count))
            return lane_head(lane);
    }
    return NULL;
}

static int64_t deadline_of(const struct queue *queue, const struct entry *entry)
{
    int64_t ttl = queue->settings.message_ttl;
    if (entry->ttl != NO_TTL && entry->ttl < ttl)
        ttl = entry->ttl;
    return entry->dated && ttl <= MAX_TTL ? entry->enqueued_at + ttl : NEVER;
}

static void drop_head(struct queue *queue, struct entry *entry)
{
    paging_note_drain(queue);
    entry_move(queue, entry, ENTRY_SETTLED);
}

/* Drops messages from the head while their deadlines are not after `time`. Returns the new head. */
static struct entry *drop_expired(struct queue *queue, int64_t time)
{
    struct entry *head;
    while ((head = queue_head(queue)) && deadline_of(queue, head) <= time)
        drop_head(queue, head);
    return head;
}

static void trim(struct queue *queue)
{
    if (queue->settings.overflow != OVERFLOW_DROP_HEAD)
        return;
    for (struct entry *head;
         exceeds_limits(queue, (struct tally){0}) && (head = queue_head(queue));)
        drop_head(queue, head);
}

static bool is_paused(const struct queue *queue)
{
    return queue->is_stored && queue->broker->store_stalled;
}

/* A message that is due this very millisecond still goes to a consumer that is waiting. That is
 * what a TTL of 0 means. */
static void deliver(struct queue *queue)
{
    int64_t before_now = queue->broker->clock.now - 1;
    for (struct entry *head; (head = drop_expired(queue, before_now));) {
        struct consumer *consumer = consumer_with_turn(queue);
        if (!consumer)
            return;
        if (!head->message) {
            queue->needs_bodies = true;
            return;
        }
        delivery_to_consumer(consumer, head);
    }
}

void queue_flow(struct queue *queue)
{
    struct clock *clock = &queue->broker->clock;
    if (queue->trims_first) {
        queue->trims_first = false;
        drop_expired(queue, clock->now);
        trim(queue);
    }
    if (!is_paused(queue))
        deliver(queue);
    drop_expired(queue, clock->now);
    trim(queue);
    const struct entry *head = drop_expired(queue, clock->now);
    if (head && deadline_of(queue, head) != NEVER)
        timer_set_by(clock, &queue->expiry_timer, deadline_of(queue, head));
    if (head && !head->dated)
        queue->needs_bodies = true;
    if (queue->is_stored)
        paging_request(queue);
}

void queue_enqueue(struct queue *queue, struct message *message)
{
    entry_add(queue, &(struct entry){
                         .message = message_retain(message),
                         .enqueued_at = queue->broker->clock.now,
                         .ttl = message->ttl,
                         .size = message->body_size,
                         .level = queue_level_of(queue, message),
                         .dated = true,
                     });
    queue_flow(queue);
}

void queue_schedule(struct queue *queue)
{
    if (!queue->deleted)
        list_enlist(&queue->broker->scheduled_queues, &queue->scheduled);
}

void queue_advance(struct queue *queue)
{
    queue_flow(queue);
}

struct outcome queue_next(struct queue *queue, struct entry **entry)
{
    paging_note_drain(queue);
    queue_flow(queue);
    *entry = queue_head(queue);
    if (queue->ready.count == 0)
        return DONE;
    if (*entry && !(*entry)->message) {
        queue->needs_bodies = true;
        paging_request(queue);
    }
    return *entry && (*entry)->message && !is_paused(queue) ? DONE : NOT_YET;
}

void queue_note_delivery(struct queue *queue, struct entry *entry, bool awaits_ack)
{
    if (entry->deliveries < UINT32_MAX)
        entry->deliveries++;
    entry_move(queue, entry, awaits_ack ? ENTRY_DELIVERED : ENTRY_SETTLED);
    if (awaits_ack && queue->is_stored)
        paging_shed_delivered(queue, entry);
}

void queue_settle(struct queue *queue, struct entry *entry, enum settlement settlement)
{
    bool returns = settlement == SETTLE_REQUEUE && !queue->deleted;
    entry_move(queue, entry, returns ? ENTRY_REQUEUED : ENTRY_SETTLED);
    queue->trims_first |= returns;
    if (returns || queue->ready.count)
        queue_schedule(queue);
}
