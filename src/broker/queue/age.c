#include "broker/queue/age.h"

/* How many of a subqueue's entries are looked at, from its head on. */
enum { MOST_REQUEUED = 65536, MOST_FRESH = 4096 };

static void note_entry(struct oldest_ready *oldest, const struct entry *entry)
{
    if (entry->dated && entry->enqueued_at < oldest->at)
        oldest->at = entry->enqueued_at;
}

/* Requeued entries may be in order of their return, which says nothing of their age. */
static void note_requeued(struct oldest_ready *oldest, const struct heap *requeued)
{
    for (size_t i = 0; i < requeued->count && i < MOST_REQUEUED; i++) {
        const struct entry *entry = CONTAINER_OF(requeued->nodes[i], struct entry, place);
        note_entry(oldest, entry);
        oldest->is_certain &= entry->dated;
    }
}

static void note_fresh(struct oldest_ready *oldest, const struct subqueue *subqueue)
{
    const struct entry *entry = subqueue->fresh;
    oldest->is_certain &= entry ? entry->dated : subqueue->backlog.count == 0;
    for (int left = subqueue->is_out_of_order ? MOST_FRESH : 1; entry && left; left--) {
        note_entry(oldest, entry);
        entry = LIST_AFTER(&subqueue->entries, entry, struct entry, link);
    }
}

struct oldest_ready queue_oldest_ready(const struct queue *queue)
{
    struct oldest_ready oldest = {NEVER, !queue_awaits_count(queue)};
    for (unsigned level = 0; queue->ready.count && level <= queue->settings.max_priority; level++) {
        const struct subqueue *subqueue = queue->subqueues[level];
        if (!subqueue)
            continue;
        note_requeued(&oldest, &subqueue->requeued);
        note_fresh(&oldest, subqueue);
    }
    return oldest;
}
