#include "broker/queue/walk.h"

void walk_start(struct walk *walk, struct queue *queue, int64_t after)
{
    int level = after ? entry_level_of_id(queue, after) : queue->settings.max_priority;
    *walk = (struct walk){.queue = queue, .level = level, .last_id = after};
}

static void set_hint(struct walk *walk, struct entry *entry)
{
    if (walk->hint)
        entry_unpin(walk->queue, walk->hint);
    walk->hint = entry ? entry_pin(entry) : NULL;
}

void walk_end(struct walk *walk)
{
    set_hint(walk, NULL);
}

/* A settled entry is in no list, so the place is then looked for from the head. */
static struct entry *after_hint(const struct walk *walk)
{
    const struct subqueue *subqueue = walk->queue->subqueues[walk->level];
    if (!subqueue)
        return NULL;
    return walk->hint && walk->hint->state != ENTRY_SETTLED
               ? LIST_AFTER(&subqueue->entries, walk->hint, struct entry, link)
               : LIST_FIRST_OF(&subqueue->entries, struct entry, link);
}

static enum message_state state_of(const struct entry *entry)
{
    return entry_is_ready(entry)     ? MESSAGE_READY
           : entry_is_delayed(entry) ? MESSAGE_WAITING
                                     : MESSAGE_UNACKED;
}

enum walk_step walk_next(struct walk *walk, struct listed_message *listed)
{
    if (walk->level < 0 || walk->queue->deleted)
        return WALK_END;
    if (!list_is_empty(&walk->queue->discarded)) /* which still look like ready entries */
        return WALK_WAITS;
    struct entry *entry = after_hint(walk);
    set_hint(walk, entry);
    if (!entry) {
        walk->level--;
        walk->last_id = 0;
    }
    if (!entry || entry_id(entry) <= walk->last_id)
        return WALK_BUSY;
    walk->last_id = entry_id(entry);
    *listed = (struct listed_message){
        .id = entry_id(entry),
        .state = state_of(entry),
        .published_at = clock_to_wall_time(&walk->queue->broker->clock, entry->enqueued_at) * 1000,
        .deliveries = entry->deliveries,
        .message = entry->message};
    return WALK_MESSAGE;
}
