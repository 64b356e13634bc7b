#include "broker/queue/limits.h"

#include "broker/queue/budget.h"
#include "broker/queue/dead_letter.h"
#include "broker/queue/head.h"
#include "broker/queue/paging.h"

/* RabbitMQ counts delayed retries towards a length limit, and LavinMQ does not. */
static struct tally counted_retries(const struct queue *queue)
{
    return queue->settings.back_off.type == RETRY_UNTYPED ? (struct tally){0}
                                                          : queue_delayed(queue);
}

enum admission queue_admits(const struct queue *queue, const struct message *message)
{
    if (queue->settings.overflow == OVERFLOW_DROP_HEAD)
        return ADMITTED;
    struct tally extra = counted_retries(queue);
    extra.count += queue->incoming.count + 1;
    extra.bytes += queue->incoming.bytes + message->body_size;
    if (!queue_exceeds_length(queue, extra))
        return ADMITTED;
    bool is_loading =
        queue->ready.count && !list_is_empty(&queue->waiting_consumers) && !queue_head(queue);
    return is_loading || (queue->incoming.count && queue->consumer_count) ? UNDECIDED : REFUSED;
}

bool queue_is_limited(const struct queue *queue)
{
    return !queue->type->is_stream && (queue->settings.max_length != UNLIMITED ||
                                       queue->settings.max_length_bytes != UNLIMITED);
}

static int64_t room_under(int64_t limit, int64_t taken)
{
    return limit == UNLIMITED ? UNLIMITED : limit - taken;
}

/* A delayed retry would push a message out when it comes back. */
struct tally queue_room(const struct queue *queue)
{
    if (!queue_is_limited(queue))
        return (struct tally){UNLIMITED, UNLIMITED};
    struct tally taken = queue->ready;
    tally_add_to(&taken, queue->incoming);
    tally_add_to(&taken, queue->actions.arriving);
    tally_add_to(&taken, queue_delayed(queue));
    return (struct tally){room_under(queue->settings.max_length, taken.count),
                          room_under(queue->settings.max_length_bytes, taken.bytes)};
}

bool queue_has_room_for(const struct queue *queue, struct tally more)
{
    struct tally room = queue_room(queue);
    return room.count >= more.count && room.bytes >= more.bytes;
}

static bool drop_head(struct queue *queue, struct entry *entry, enum death_reason reason)
{
    if (!budget_take(queue, WORK_HEAD, 0))
        return false;
    queue_count_departure(queue, entry);
    paging_note_drain(queue, entry);
    dead_letter_entry(queue, entry, reason);
    return true;
}

static enum death_reason death_by(const struct queue *queue, const struct entry *entry,
                                  int64_t time)
{
    if (entry_is_over_delivery_limit(queue, entry))
        return DEATH_DELIVERY_LIMIT;
    return entry_deadline(entry) <= time ? DEATH_EXPIRED : DEATH_NONE;
}

struct entry *queue_drop_expired(struct queue *queue, int64_t time)
{
    struct entry *head;
    for (enum death_reason reason;
         (head = queue_head(queue)) && (reason = death_by(queue, head, time));)
        if (!drop_head(queue, head, reason))
            return NULL;
    return head;
}

void queue_trim(struct queue *queue)
{
    for (struct entry *head; queue_needs_trimming(queue) && (head = queue_head(queue));)
        if (!drop_head(queue, head, DEATH_MAXLEN))
            return;
}

bool queue_must_drop_head(const struct queue *queue)
{
    const struct entry *head = queue_head(queue);
    return head && (queue_needs_trimming(queue) || death_by(queue, head, queue->broker->clock.now));
}
