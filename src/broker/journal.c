#include "broker/journal.h"

#include "broker/catalog.h"
#include "broker/client.h"
#include "broker/confirm.h"
#include "broker/flow.h"
#include "broker/session.h"

enum {
    /* Enough for one connection to keep the database busy, and too little to delay others long. */
    CLIENT_JOURNAL_WEIGHT = 4 << 20,
    ROW_WEIGHT = 128,
    MOVE_WEIGHT = 1024,
};

struct change *change_create(enum change_kind kind, struct queue *const *queues, size_t count)
{
    struct change *change = allocate(sizeof *change + count * sizeof(struct queue *));
    *change = (struct change){.kind = kind, .queue_count = (uint32_t)count};
    for (size_t i = 0; i < count; i++)
        change->queues[i] = queue_retain(queues[i]);
    return change;
}

void change_set_values(struct change *change, const struct bytes *values, size_t count)
{
    size_t size = count * sizeof *values;
    for (size_t i = 0; i < count; i++)
        size += values[i].size;
    change->values = allocate(size);
    change->value_count = (uint32_t)count;
    uint8_t *at = (uint8_t *)(change->values + count);
    for (size_t i = 0; i < count; i++) {
        change->values[i] = (struct bytes){at, values[i].size};
        at = bytes_put(at, values[i]);
    }
}

struct change *change_to_remove(enum change_kind kind, struct queue *queue, struct entry *entry)
{
    struct change *change = change_create(kind, &queue, 1);
    change->entry = entry_pin(entry);
    return change;
}

struct change *change_to_append(struct message *message, struct queue *const *queues, size_t count)
{
    struct change *change = change_create(CHANGE_APPEND, queues, count);
    change->message = message_retain(message);
    for (size_t i = 0; i < count; i++) {
        queues[i]->incoming.count++;
        queues[i]->incoming.bytes += message->body_size;
    }
    return change;
}

static size_t weight_of(const struct change *change)
{
    if (!change->message)
        return change->kind == CHANGE_MOVE ? MOVE_WEIGHT : 0;
    return message_footprint(change->message) + (size_t)change->queue_count * ROW_WEIGHT;
}

void journal_submit(struct broker *broker, struct change *change, struct session *session)
{
    change->ticket = ++broker->submitted_ticket;
    broker->journal_weight += weight_of(change);
    for (size_t i = 0; i < change->queue_count; i++)
        change->queues[i]->last_ticket = change->ticket;
    if (session) {
        change->session = session;
        session->references++;
        session->last_ticket = change->ticket;
        session->journal_weight += weight_of(change);
        session->client->journal_weight += weight_of(change);
    }
    broker->store->submit(broker->store, change);
}

bool journal_has_room(const struct broker *broker, const struct session *session)
{
    size_t budget = broker->meter.limit / 8;
    if (!session)
        return broker->journal_weight <
               (budget < CLIENT_JOURNAL_WEIGHT ? budget : 2 * CLIENT_JOURNAL_WEIGHT);
    size_t own = session->client->journal_weight;
    if (broker->journal_weight >= 2 * budget)
        return false;
    return own == 0 || (own < CLIENT_JOURNAL_WEIGHT && broker->journal_weight < budget);
}

static void complete_append(const struct change *change, bool committed)
{
    for (size_t i = 0; i < change->queue_count; i++) {
        struct queue *queue = change->queues[i];
        queue->incoming.count--;
        queue->incoming.bytes -= change->message->body_size;
        if (committed && !queue->is_stored && !queue->deleted)
            queue_enqueue(queue, change->message);
    }
}

static void complete_remove(struct queue *queue, struct entry *entry, bool committed)
{
    if (entry->state == ENTRY_LEAVING) {
        if (committed || queue->deleted)
            entry_move(queue, entry, ENTRY_SETTLED);
        else if (entry->death)
            dead_letter_park(queue, entry);
        else
            queue_settle(queue, entry, SETTLE_REQUEUE);
    }
    entry_unpin(queue, entry);
}

static void tell_session(const struct change *change, const char *failure)
{
    struct session *session = change->session;
    if (session->client) {
        session->journal_weight -= weight_of(change);
        session->client->journal_weight -= weight_of(change);
        if (change->confirm_tag)
            confirm_stored(session, change->confirm_tag, !failure);
        else if (failure && !change->joined)
            session->client->events->fail(session, refuse(REPLY_INTERNAL_ERROR, "%s", failure));
    }
    session_release(session);
}

void journal_complete(struct broker *broker, struct change *change, const char *failure)
{
    broker->completed_ticket = change->ticket;
    broker->journal_weight -= weight_of(change);
    broker->progressed = true;
    if (change->kind == CHANGE_APPEND)
        complete_append(change, !failure);
    else if (change->entry)
        complete_remove(change->queues[0], change->entry, !failure);
    else if (failure && change_is_to_catalog(change) && change->kind != CHANGE_CONFIGURE)
        catalog_undo(broker, change);
    if (change->session)
        tell_session(change, failure);
    if (change->waiter)
        change->waiter->done(change->waiter, failure);

    message_release(change->message);
    for (size_t i = 0; i < change->queue_count; i++)
        queue_release(change->queues[i]);
    free(change->values);
    free(change);
}
