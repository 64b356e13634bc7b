#include "broker/action/in_memory.h"

#include "broker/action/choice.h"
#include "broker/queue/budget.h"
#include "broker/transfer/flow.h"

enum { SCANNED_BYTES = 1024 /* of a body, for each step */ };

static void offer_listed(struct action *action, const struct listed_message *listed)
{
    const struct message_filter *filter = &action->filter;
    struct entry *entry = action->walk.hint;
    if (listed->id < action->next_id && message_filter_takes_id(filter, listed->id) &&
        listed->published_at >= filter->since && listed->published_at <= filter->until)
        choice_offer(action, &(struct offer){.id = listed->id,
                                             .size = entry->size,
                                             .entry = entry,
                                             .message = entry->message});
}

bool action_scan(struct action *action)
{
    for (size_t steps = 0; steps < TURN_STEPS; steps++) {
        struct listed_message listed;
        enum walk_step step = walk_next(&action->walk, &listed);
        if (step == WALK_END || step == WALK_WAITS)
            return step == WALK_END;
        if (step == WALK_BUSY)
            continue;
        steps += choice_needs_messages(action) ? listed.message->body_size / SCANNED_BYTES : 0;
        offer_listed(action, &listed);
    }
    return false;
}

static void settle_first(struct action *action)
{
    struct queue *source = action->source;
    struct entry *entry = *RING_AT(&action->choice.entries, 0, struct entry *);
    RING_POP(&action->choice.entries, struct entry *);
    if (!source->deleted && entry->state != ENTRY_SETTLED) {
        if (entry_is_delayed(entry))
            heap_remove(&source->retries.by_due, &entry->place);
        entry_move(source, entry, ENTRY_SETTLED);
    }
    entry_unpin(source, entry);
}

static void enqueue_first(struct choice *choice)
{
    struct addition addition = *RING_AT(&choice->for_memory, 0, struct addition);
    if (!addition.queue->deleted)
        queue_enqueue(addition.queue, addition.message);
    choice_drop_addition(choice);
}

/* A stored source is settled at once, as its next save must be right. */
bool action_settle(struct action *action)
{
    struct choice *choice = &action->choice;
    size_t steps = 0;
    while (choice->entries.count && (action->source->is_stored || steps++ < TURN_STEPS))
        settle_first(action);
    while (choice->for_memory.count && steps++ < TURN_STEPS)
        enqueue_first(choice);
    return !choice->entries.count && !choice->for_memory.count;
}
