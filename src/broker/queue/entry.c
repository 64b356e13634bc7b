#include "broker/queue/entry.h"

#include "broker/queue/budget.h"
#include "broker/queue/receipts.h"
#include "broker/queue/settled_keys.h"

/* An entry, its allocation header, and its slot in a session's unacked list. */
enum { ENTRY_FOOTPRINT = sizeof(struct entry) + 80 };

static void tally_add(struct tally *tally, const struct entry *entry, int64_t sign)
{
    tally->count += sign;
    tally->bytes += sign * entry->size;
}

/* Adds the entry to the totals of its state, or with a `sign` of -1 takes it out. */
static void account(struct queue *queue, const struct entry *entry, int64_t sign)
{
    if (entry_is_ready(entry)) {
        tally_add(&queue->subqueues[entry->level]->loaded, entry, sign);
        tally_add(&queue->ready, entry, sign);
    } else if (entry->state == ENTRY_DELIVERED) {
        tally_add(&queue->unacked, entry, sign);
    } else if (entry_is_delayed(entry)) {
        tally_add(&queue->retries.loaded, entry, sign);
    }
}

struct entry *entry_add(struct queue *queue, const struct entry *model)
{
    struct subqueue *subqueue = queue_subqueue(queue, model->level);
    struct entry *entry = allocate(sizeof *entry);
    *entry = *model;
    entry->place.key = queue->next_position++;
    list_append(&subqueue->entries, &entry->link);
    if (!subqueue->fresh)
        subqueue->fresh = entry;
    account(queue, entry, 1);
    budget_note_arrival(queue);
    queue->broker->meter.used += ENTRY_FOOTPRINT;
    return entry;
}

struct entry *entry_add_requeued(struct queue *queue, const struct entry *model)
{
    struct entry *entry = entry_add(queue, model);
    entry_move(queue, entry, ENTRY_REQUEUED);
    struct entry *fresh = queue->subqueues[entry->level]->fresh;
    if (fresh) { /* which must have only FRESH entries after it */
        list_remove(&entry->link);
        list_append(&fresh->link, &entry->link);
    }
    return entry;
}

static void free_if_unused(struct queue *queue, struct entry *entry)
{
    if (entry->state != ENTRY_SETTLED || entry->pins)
        return;
    queue->broker->meter.used -= ENTRY_FOOTPRINT;
    message_release(entry->message);
    free(entry);
}

void entry_forget(struct queue *queue, struct entry *entry)
{
    entry->state = ENTRY_SETTLED;
    list_remove(&entry->link);
    free_if_unused(queue, entry);
}

/* One that a change has removed was recorded with it. */
static void note_finished(struct queue *queue, struct entry *entry)
{
    if (!queue->stored || queue->deleted || entry->is_removing)
        return;
    if (queue->receipts && range_set_contains(&queue->receipts->booked, entry_id(entry)))
        entry->is_consumed = true;
    queue->journal->store->note_finished(queue->stored, entry);
}

void entry_move(struct queue *queue, struct entry *entry, enum entry_state state)
{
    struct subqueue *subqueue = queue->subqueues[entry->level];
    if (entry == subqueue->fresh)
        subqueue->fresh = LIST_AFTER(&subqueue->entries, entry, struct entry, link);
    else if (entry->state == ENTRY_REQUEUED)
        heap_remove(&subqueue->requeued, &entry->place);
    account(queue, entry, -1);
    entry->state = (uint8_t)state;
    account(queue, entry, 1);
    queue_mark_unsaved(queue);

    if (state == ENTRY_REQUEUED) {
        if (queue->type->requeues_in_order_of_return)
            entry->place.key = queue->next_position++;
        heap_add(&subqueue->requeued, &entry->place);
    } else if (state == ENTRY_SETTLED) {
        if (queue->receipts && !entry->death && entry_may_have_receipt(entry))
            receipts_revoke(queue, entry_id(entry)); /* booking.c sees to those with a death */
        queue_forget_key(queue, entry->message);
        if (queue->settings.retain)
            note_finished(queue, entry);
        entry_forget(queue, entry);
    }
}

void entry_set_message(struct queue *queue, struct entry *entry, struct message *message)
{
    message_release(entry->message);
    entry->message = message;
    if (!message)
        return;
    account(queue, entry, -1);
    entry->size = message->body_size;
    account(queue, entry, 1);
}

void entry_unpin(struct queue *queue, struct entry *entry)
{
    entry->pins--;
    free_if_unused(queue, entry);
}

struct subqueue *queue_subqueue(struct queue *queue, uint8_t level)
{
    if (!queue->subqueues[level]) {
        queue->subqueues[level] = allocate_zeroed(sizeof(struct subqueue));
        list_init(&queue->subqueues[level]->entries);
    }
    return queue->subqueues[level];
}
