#include "broker/control/completion.h"

#include "broker/control/catalog_completion.h"
#include "broker/queue/dead_letter.h"
#include "broker/queue/delayed_retry.h"
#include "broker/queue/settlement.h"
#include "broker/session/confirm.h"
#include "broker/topology/catalog.h"
#include "broker/topology/history_save.h"
#include "broker/topology/queue_removal.h"
#include "broker/transfer/change.h"
#include "broker/transfer/duplicates.h"
#include "broker/transfer/flow.h"
#include "broker/transfer/retry_release.h"

static void complete_checked_append(struct queue *queue, struct key_check *condition,
                                    struct message *message, bool committed)
{
    queue->keys.open_changes -= condition || !queue->is_stored;
    if (!committed || queue->deleted ||
        !(queue->is_stored ? key_check_passes(condition) : key_check_admit(condition)))
        return;
    queue_count(queue, TRAFFIC_PUBLISH);
    if (!queue->is_stored)
        queue_enqueue(queue, message);
}

static void complete_append(struct broker *broker, const struct change *change, bool committed)
{
    for (size_t i = 0; i < change->queue_count; i++) {
        struct queue *queue = change->queues[i];
        queue->incoming.count--;
        queue->incoming.bytes -= change->message->body_size;
        if (change->checks)
            complete_checked_append(queue, change->checks->conditions[i], change->message,
                                    committed);
        else if (committed && !queue->is_stored && !queue->deleted)
            queue_enqueue(queue, change->message);
    }
    if (change->checks)
        key_checks_complete(broker, change->checks, committed);
}

static void complete_remove(const struct change *change, bool committed)
{
    struct queue *queue = change->queues[0];
    struct entry *entry = change->entry;
    if (committed && entry_is_delayed(entry))
        delayed_retries_note_stored(queue, (struct tally){1, entry->size}, change->due);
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
    if (session->client && !change->is_automatic) {
        /* A nack has no text, and this is a refusal that only an operator can end. */
        if (failure && !change->joined && strstr(failure, "max_locks_per_transaction"))
            session->client->events->fail(session,
                                          refuse(REPLY_PRECONDITION_FAILED,
                                                 "too many queues for one transaction; raise "
                                                 "max_locks_per_transaction in PostgreSQL"));
        else if (change->confirm_tag)
            confirm_stored(session, change->confirm_tag, !failure);
        else if (failure && !change->joined)
            session->client->events->fail(session, refuse(REPLY_INTERNAL_ERROR, "%s", failure));
    }
    session_release(session);
}

void journal_complete(struct journal *journal, struct change *change, const char *failure)
{
    journal_withdraw(journal, change);
    journal->broker->progressed = true;
    if (change->kind == CHANGE_APPEND)
        complete_append(journal->broker, change, !failure);
    else if (change->kind == CHANGE_LOOK_UP_KEYS)
        duplicates_complete_question(change, !failure);
    else if (change->kind == CHANGE_FORGET_KEYS)
        duplicates_complete_forgetting(change, !failure);
    else if (change->checks)
        key_checks_free(change->checks);
    else if (change->entry)
        complete_remove(change, !failure);
    else if (change->kind == CHANGE_RELEASE_RETRIES)
        retries_complete_release(change->queues[0], !failure);
    else if (change->purges)
        queue_complete_purge(change->queues[0], !failure);
    else if (change->kind == CHANGE_SET_TTL || change->kind == CHANGE_SET_DEDUPLICATION)
        catalog_complete_setting(change, !failure);
    else if (change->kind == CHANGE_SAVE_HISTORY)
        history_save_complete(journal, change, !failure);
    else if (change_is_to_catalog(change))
        catalog_complete(journal, change, failure);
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
