#include "broker/queue/booking.h"

#include "broker/queue/dead_letter.h"

enum { MOST_REVOKED_AHEAD = 2048 };

bool entry_is_booked(const struct queue *queue, const struct entry *entry)
{
    return range_set_contains(&queue->receipts->booked, entry_id(entry));
}

void booking_review_entry(struct queue *queue, struct entry *entry)
{
    if (!entry_is_ready(entry) || !entry_is_booked(queue, entry))
        return;
    entry_move(queue, entry, ENTRY_SETTLED);
    queue_schedule(queue);
}

size_t booking_review_loaded(struct queue *queue)
{
    size_t unacked = 0;
    for (unsigned level = 0; level <= queue->settings.max_priority; level++) {
        struct subqueue *subqueue = queue->subqueues[level];
        if (!subqueue)
            continue;
        list_for_each (entry, &subqueue->entries, struct entry, link) {
            if (entry->state == ENTRY_FRESH && !entry_may_have_receipt(entry))
                break; /* and nor have those after it been delivered */
            unacked += entry->state == ENTRY_DELIVERED && entry_is_booked(queue, entry);
            booking_review_entry(queue, entry);
        }
    }
    return unacked;
}

/* So that one check serves many. */
static void revoke_dead_letters(struct queue *queue)
{
    const struct ring *waiting = &queue->dead_letters.waiting;
    for (size_t i = 0; i < waiting->count && i < MOST_REVOKED_AHEAD; i++) {
        const struct entry *entry = RING_AT(waiting, i, struct dead_letter)->entry;
        if (entry && entry_may_have_receipt(entry) && entry->death != DEATH_HANDED_BACK)
            receipts_revoke(queue, entry_id(entry));
    }
}

/* A message that waits for a retry, or goes back to the group, is still in the queue, so its
 * receipts stay valid. */
enum departure booking_review_departure(struct queue *queue, const struct entry *entry)
{
    struct receipts *receipts = queue->receipts;
    int64_t id = entry_id(entry);
    if (entry_is_booked(queue, entry))
        return DEPARTURE_BOOKED;
    if (entry->death == DEATH_DELAYED || entry->death == DEATH_HANDED_BACK)
        return receipts_hold_deliveries(queue) ? DEPARTURE_AWAITS_CHECK : DEPARTURE_ALLOWED;
    if (!entry_may_have_receipt(entry) || range_set_contains(&receipts->revoked, id))
        return DEPARTURE_ALLOWED;
    if (range_set_contains(&receipts->held, id)) {
        range_set_remove(&receipts->held, id, id + 1);
        return DEPARTURE_HELD;
    }
    if (!range_set_contains(&receipts->to_revoke, id) &&
        !range_set_contains(&receipts->revoking, id))
        revoke_dead_letters(queue);
    return DEPARTURE_AWAITS_CHECK;
}
