#include "broker/transfer/duplicates.h"

#include "broker/transfer/change.h"

struct change *change_to_forget_keys(struct queue *queue)
{
    struct queue_keys *keys = &queue->keys;
    if (queue->deleted || (!keys->settled.count && !keys->are_all_settled))
        return NULL;
    size_t count = keys->are_all_settled ? 1 : keys->settled.count;
    struct change *change = change_create(CHANGE_FORGET_KEYS, &queue, 1);
    change->checks = key_checks_allocate(queue->vhost, count, 0);
    change->checks->count = count;
    for (size_t i = 0; i < count; i++) {
        struct key_check *check = &change->checks->items[i];
        *check = (struct key_check){.name = queue->target.name,
                                    .queue = queue_retain(queue),
                                    .action = keys->are_all_settled ? KEY_FORGET_ALL : KEY_FORGET,
                                    .is_stored = true};
        if (!keys->are_all_settled)
            check->key = *RING_AT(&keys->settled, i, struct message_key);
    }
    ring_free(&keys->settled);
    keys->are_all_settled = false;
    return change;
}

void duplicates_forget_settled(struct queue *queue)
{
    struct change *change = change_to_forget_keys(queue);
    if (change)
        journal_submit(queue->journal, change, NULL);
}

void duplicates_complete_forgetting(const struct change *change, bool committed)
{
    change->queues[0]->keys.are_all_settled |= !committed;
    key_checks_free(change->checks);
}

void duplicates_ask(struct session *session, const struct route *route,
                    const struct message *message)
{
    session->known_keys.is_asked = true;
    struct key_checks *checks = key_checks_create(session->client->vhost, route, message, NULL);
    bool has_question = false;
    for (struct key_check *check = checks->items; check < checks->items + checks->count; check++) {
        check->action = check->is_stored ? KEY_LOOK_UP : KEY_NOT_FOR_STORE;
        has_question |= check->is_stored;
        if (check->queue)
            duplicates_forget_settled(check->queue);
    }
    /* What is incoming may be duplicates too, and the answer comes after their commit. */
    for (size_t i = 0; i < route->count; i++)
        has_question |= route->queues[i]->keys.open_changes > 0;
    if (!has_question) {
        key_checks_free(checks);
        return;
    }
    struct change *change = change_create(CHANGE_LOOK_UP_KEYS, route->queues, route->count);
    change->checks = checks;
    change->is_automatic = true;
    session->known_keys.open_questions++;
    journal_submit(session->journal, change, session);
}

void duplicates_complete_question(const struct change *change, bool committed)
{
    struct known_keys *known = &change->session->known_keys;
    known->open_questions--;
    for (size_t i = 0; committed && i < change->checks->count; i++)
        if (change->checks->items[i].verdict == KEY_DUPLICATE)
            known_keys_add(known, &change->checks->items[i], true);
    key_checks_free(change->checks);
}
