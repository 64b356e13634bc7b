#include "broker/action/choice.h"

#include <assert.h>

#include "broker/action/replay_mark.h"
#include "broker/action/report.h"
#include "broker/action/unclaimed.h"
#include "broker/queue/death.h"
#include "broker/queue/limits.h"

static void free_additions(struct ring *additions)
{
    for (size_t i = 0; i < additions->count; i++)
        message_release(RING_AT(additions, i, struct addition)->message);
    ring_free(additions);
}

static void reserve(struct action_target *target, struct tally more)
{
    tally_add_to(&target->added, more);
    tally_add_to(&target->queue->actions.arriving, more);
}

static void release_target(struct action_target *target)
{
    reserve(target, (struct tally){-target->added.count, -target->added.bytes});
    target->queue->actions.filling -= target->is_limited;
    target->queue->broker->progressed = true;
    queue_release(target->queue);
}

void choice_clear(struct action *action)
{
    struct choice *choice = &action->choice;
    for (size_t i = 0; i < choice->entries.count; i++)
        entry_unpin(action->source, *RING_AT(&choice->entries, i, struct entry *));
    for (size_t i = 0; i < choice->targets.count; i++)
        release_target(RING_AT(&choice->targets, i, struct action_target));
    for (size_t reason = 0; reason < LEFT_REASON_COUNT; reason++)
        json_decref(choice->left[reason].ids);
    free_additions(&choice->for_store);
    free_additions(&choice->for_memory);
    ring_free(&choice->entries);
    ring_free(&choice->targets);
    range_set_free(&choice->replayed);
    free(choice->is_found);
    *choice = (struct choice){0};
}

bool choice_needs_messages(const struct action *action)
{
    for (enum filter_text which = 0; which < FILTER_TEXT_COUNT; which++)
        if (action->filter.texts[which].data)
            return true;
    return action->verb != ACTION_REMOVE;
}

static struct action_target *target_for(struct choice *choice, struct queue *queue)
{
    for (size_t i = choice->targets.count; i-- > 0;)
        if (RING_AT(&choice->targets, i, struct action_target)->queue == queue)
            return RING_AT(&choice->targets, i, struct action_target);
    struct action_target *target = RING_PUSH(&choice->targets, struct action_target);
    *target =
        (struct action_target){.queue = queue_retain(queue), .is_limited = queue_is_limited(queue)};
    queue->actions.filling += target->is_limited;
    return target;
}

void choice_drop_addition(struct choice *choice)
{
    struct addition addition = *RING_AT(&choice->for_memory, 0, struct addition);
    RING_POP(&choice->for_memory, struct addition);
    reserve(target_for(choice, addition.queue),
            (struct tally){-1, -(int64_t)addition.message->body_size});
    message_release(addition.message);
}

/* A message that goes back to the tail of its own queue, or that is in memory anyway, takes no more
 * room than it had. */
static bool fits(const struct action *action, const struct queue *queue, const struct offer *offer,
                 const struct message *message)
{
    bool takes_memory =
        !queue->is_stored && (action->source->is_stored || message != offer->message);
    if (takes_memory && memory_is_full(&queue->broker->meter))
        return false;
    struct tally needed = unclaimed_in(action, queue);
    tally_add_to(&needed, (struct tally){1, message->body_size});
    return (queue == action->source && action->verb != ACTION_REPLAY) ||
           queue_has_room_for(queue, needed);
}

static bool leave(struct action *action, enum left_reason reason, const struct offer *offer)
{
    report_note_left(&action->choice, reason, offer->id);
    return false;
}

static bool send_to(struct action *action, struct queue *queue, const struct offer *offer,
                    struct message *message)
{
    assert(message); /* see choice_needs_messages */
    struct choice *choice = &action->choice;
    struct action_target *target = target_for(choice, queue);
    target->is_full = target->is_full || !fits(action, queue, offer, message);
    if (target->is_full)
        return leave(action, LEFT_NO_ROOM, offer);
    reserve(target, (struct tally){1, message->body_size});
    *RING_PUSH(queue->is_stored ? &choice->for_store : &choice->for_memory, struct addition) =
        (struct addition){queue, message_retain(message)};
    return true;
}

static bool send_back(struct action *action, const struct offer *offer)
{
    struct bytes name;
    struct message *revived = death_undo(offer->message, &name);
    if (!revived)
        return leave(action, LEFT_NO_DEATH, offer);
    const struct vhost *vhost = action->source->vhost;
    struct queue *queue = vhost ? vhost_find_visible_queue(vhost, name) : NULL;
    bool is_there =
        queue && !queue->target.is_being_deleted && (queue->stored || !queue->is_stored);
    bool is_sent =
        is_there ? send_to(action, queue, offer, revived) : leave(action, LEFT_QUEUE_GONE, offer);
    message_release(revived);
    return is_sent;
}

static bool send_on(struct action *action, const struct offer *offer)
{
    if (action->verb == ACTION_RETURN)
        return send_back(action, offer);
    return action->verb == ACTION_REMOVE || send_to(action, action->target, offer, offer->message);
}

/* A stored queue's entry is delayed only on its way to the store, which the action began behind.
 * So it was unacked then. */
static enum message_state state_of(const struct action *action, const struct offer *offer)
{
    const struct entry *entry = offer->entry;
    const struct receipts *receipts = action->source->receipts;
    if (receipts && range_set_contains(&receipts->booked, offer->id))
        return MESSAGE_DONE;
    if (!entry)
        return offer->is_retry ? MESSAGE_WAITING : MESSAGE_READY;
    if (entry_is_delayed(entry))
        return action->source->is_stored ? MESSAGE_UNACKED : MESSAGE_WAITING;
    if (entry_is_ready(entry))
        return MESSAGE_READY;
    return entry->state == ENTRY_SETTLED || entry->death ? MESSAGE_DONE : MESSAGE_UNACKED;
}

/* Unless they are named by id, a message and the copies that earlier replays made count as one. */
static void replay(struct action *action, const struct offer *offer)
{
    struct choice *choice = &action->choice;
    int64_t original = replay_original_id(offer->message, action->source, offer->id);
    if (!message_filter_takes_content(&action->filter, offer->message) ||
        (!action->filter.has_ids && range_set_contains(&choice->replayed, original)))
        return;
    report_note_found(action, offer->id);
    range_set_add(&choice->replayed, original, original + 1);
    struct message *marked = replay_mark(offer->message, action->source, original);
    choice->count += send_to(action, action->target, offer, marked);
    message_release(marked);
}

bool choice_offer(struct action *action, const struct offer *offer)
{
    struct choice *choice = &action->choice;
    if (action->verb == ACTION_REPLAY) {
        replay(action, offer);
        return false;
    }
    enum message_state state = state_of(action, offer);
    if (state == MESSAGE_DONE || !message_filter_takes_state(&action->filter, state) ||
        (choice_needs_messages(action) &&
         !message_filter_takes_content(&action->filter, offer->message)))
        return false;
    report_note_found(action, offer->id);
    if (state == MESSAGE_UNACKED)
        return leave(action, LEFT_UNACKED, offer);
    if (!send_on(action, offer))
        return false;
    choice->count++;
    if (offer->entry)
        *RING_PUSH(&choice->entries, struct entry *) = entry_pin(offer->entry);
    else if (offer->is_retry)
        tally_add_to(&choice->retries, (struct tally){1, offer->size});
    return true;
}

const char *choice_obstacle(const struct action *action)
{
    const struct ring *targets = &action->choice.targets;
    for (size_t i = 0; i < targets->count; i++) {
        const struct queue *queue = RING_AT(targets, i, struct action_target)->queue;
        if (queue->deleted || queue->target.is_being_deleted)
            return "a target was deleted meanwhile";
    }
    return action->source->deleted ? "the queue was deleted meanwhile" : NULL;
}
