#include "broker/transfer/change.h"

#include "broker/transfer/own_changes.h"

enum {
    /* Enough for one connection to keep the database busy, and too little to delay others long.
     * About half of it goes into each commit, and with less, long bodies are up to a tenth slower.
     */
    CLIENT_JOURNAL_WEIGHT = 8 << 20,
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

struct change *change_to_delay(const struct vhost *vhost, struct bytes exchange_name,
                               struct message *message, int64_t delay)
{
    struct change *change = change_create(CHANGE_DELAY, NULL, 0);
    change->message = message_retain(message);
    change->due = vhost->broker->clock.now + delay;
    change_set_values(change, (struct bytes[]){vhost->name, exchange_name}, 2);
    return change;
}

/* What it counts for against journal_has_room, in bytes. */
static size_t change_weight(const struct change *change)
{
    if (!change->message)
        return change_copies_entry(change) ? MOVE_WEIGHT : 0;
    return message_footprint(change->message) + (size_t)change->queue_count * ROW_WEIGHT;
}

static bool is_slow(const struct message *message, struct queue *const *queues, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (queues[i]->slow_changes)
            return true;
    return message && append_is_large(message_footprint(message), count ? count : 1);
}

static size_t *weight_for(struct journal *journal, const struct change *change)
{
    return change->is_slow ? &journal->slow_weight : &journal->weight;
}

void journal_submit(struct journal *journal, struct change *change, struct session *session)
{
    journal_open_ticket(journal, change);
    change->is_slow = is_slow(change->message, change->queues, change->queue_count);
    *weight_for(journal, change) += change_weight(change);
    for (size_t i = 0; i < change->queue_count; i++)
        change->queues[i]->last_ticket = change->ticket;
    if (session) {
        change->session = session;
        session->references++;
        session->open_changes++;
        session->journal_weight += change_weight(change);
        session->client->journal_weight += change_weight(change);
    }
    own_changes_add(journal, change, change_weight(change));
    journal->store->submit(journal->store, change);
}

void journal_note_slow(struct journal *journal, struct change *change)
{
    if (change->slows_queues)
        return;
    *weight_for(journal, change) -= change_weight(change);
    own_changes_remove(journal, change, change_weight(change));
    change->is_slow = change->slows_queues = true;
    *weight_for(journal, change) += change_weight(change);
    for (size_t i = 0; i < change->queue_count; i++)
        change->queues[i]->slow_changes += change->queues[i]->is_stored;
    journal->broker->progressed = true;
}

void journal_note_blocked(struct change *change)
{
    if (change->is_blocked)
        return;
    change->is_blocked = true;
    for (size_t i = 0; i < change->queue_count; i++)
        change->queues[i]->blocked_changes += change->queues[i]->is_stored;
    if (change->message && change->session && change->session->client)
        client_block(change->session->client, BLOCKED_BY_STORE);
}

void journal_withdraw(struct journal *journal, const struct change *change)
{
    journal_close_ticket(journal, change);
    own_changes_remove(journal, change, change_weight(change));
    *weight_for(journal, change) -= change_weight(change);
    for (size_t i = 0; change->slows_queues && i < change->queue_count; i++) {
        struct queue *queue = change->queues[i];
        queue->slow_changes -= queue->is_stored;
        queue->blocked_changes -= queue->is_stored && change->is_blocked;
    }
    journal->broker->has_unblocked_queue |= change->is_blocked;
    if (!change->session)
        return;
    change->session->open_changes--;
    if (change->session->client) {
        change->session->journal_weight -= change_weight(change);
        change->session->client->journal_weight -= change_weight(change);
    }
}

bool journal_has_room(const struct journal *journal, const struct session *session,
                      struct queue *const *queues, size_t count, const struct message *message)
{
    size_t weight = is_slow(message, queues, count) ? journal->slow_weight : journal->weight;
    size_t budget = journal->broker->meter.limit / 8;
    if (!session)
        return weight < (budget < CLIENT_JOURNAL_WEIGHT ? budget : 2 * CLIENT_JOURNAL_WEIGHT);
    size_t own = session->client->journal_weight;
    if (weight >= 2 * budget)
        return false;
    return own == 0 || (own < CLIENT_JOURNAL_WEIGHT && weight < budget);
}
