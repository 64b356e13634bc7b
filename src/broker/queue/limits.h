/* Applies a queue's limits on length, age and deliveries. */
#pragma once

#include "broker/queue/entry.h"

enum admission {
    ADMITTED,
    REFUSED,
    UNDECIDED, /* it depends on whether consumers take the messages that are being committed */
};

/* Whether a length limit with reject-publish leaves room for `message`. */
enum admission queue_admits(const struct queue *queue, const struct message *message);

/* Whether it has a limit on its length or its bytes. A stream's is retention, and is none. */
bool queue_is_limited(const struct queue *queue);

/* What stays within those limits, whatever the overflow mode, behind all that is on its way there.
 * Each part may be UNLIMITED, or below 0. */
struct tally queue_room(const struct queue *queue);
bool queue_has_room_for(const struct queue *queue, struct tally more);

/* Drops messages from the head while their deadlines are not after `time`, or they have had all
 * their deliveries, as happens over a restart. Returns the new head, or NULL if the budget ran
 * out before it. */
struct entry *queue_drop_expired(struct queue *queue, int64_t time);

/* Drops messages from the head while queue_needs_trimming, as far as they are loaded and the
 * budget goes. */
void queue_trim(struct queue *queue);

/* Whether either of those has work that it could do now. */
bool queue_must_drop_head(const struct queue *queue);

static inline bool queue_exceeds_length(const struct queue *queue, struct tally extra)
{
    return queue->ready.count + extra.count > queue->settings.max_length ||
           queue->ready.bytes + extra.bytes > queue->settings.max_length_bytes;
}

static inline bool queue_needs_trimming(const struct queue *queue)
{
    return queue->settings.overflow == OVERFLOW_DROP_HEAD &&
           queue_exceeds_length(queue, (struct tally){0});
}

/* When it expires: NEVER if it does not, or if that is not known yet. */
static inline int64_t entry_deadline(const struct entry *entry)
{
    return entry->dated && entry->ttl <= MAX_TTL ? entry->enqueued_at + entry->ttl : NEVER;
}

static inline bool entry_is_over_delivery_limit(const struct queue *queue,
                                                const struct entry *entry)
{
    return entry->deliveries > queue->settings.delivery_limit;
}
