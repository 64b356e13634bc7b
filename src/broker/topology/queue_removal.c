#include "broker/topology/queue_removal.h"

#include "broker/action/action.h"
#include "broker/exchange/binding.h"
#include "broker/queue/dead_letter.h"
#include "broker/queue/discard.h"
#include "broker/queue/receipts.h"
#include "broker/queue/settled_keys.h"
#include "broker/reply_address.h"
#include "broker/session/consumer.h"
#include "broker/transfer/change.h"
#include "broker/watcher.h"

void queue_tell_store(const struct queue *queue)
{
    if (queue->stored)
        queue->journal->store->set_options(queue->stored, queue_storage_options(queue));
}

void queue_destroy(struct queue *queue)
{
    watcher_note_gone(queue->broker, &queue->target);
    queue->deleted = true;
    queue_tell_store(queue);
    list_for_each (consumer, &queue->consumers, struct consumer, in_queue)
        consumer_cancel_with_notice(consumer);
    list_for_each (binding, &queue->target.bindings, struct binding, at_target)
        binding_destroy(binding);
    actions_note_gone(queue);
    dead_letters_stop(queue);
    key_cache_clear(queue->broker, &queue->keys.cache);
    queue_discard_ready(queue);
    timer_cancel(&queue->broker->clock, &queue->expiry_timer);
    timer_cancel(&queue->broker->clock, &queue->lease_timer);
    timer_cancel(&queue->broker->clock, &queue->settings_timer);
    timer_cancel(&queue->broker->clock, &queue->target.retry_timer);
    timer_cancel(&queue->broker->clock, &queue->page_out_timer);
    list_remove(&queue->scheduled);
    list_remove(&queue->in_owner);
    map_remove(&queue->vhost->queues, &queue->node);
    queue->vhost->reply_queue_count -= is_reply_address(queue->target.name);
    queue->vhost = NULL;
    queue->broker->counts.queues--;
    free_log_note(&queue->broker->freed, queue);
    queue->broker->progressed = true;
    queue_release(queue);
}

int64_t queue_purge(struct queue *queue, struct session *session)
{
    int64_t count = queue_message_count(queue) + queue_delayed(queue).count;
    if (!queue->is_stored) {
        queue_complete_purge(queue, true);
        return count;
    }
    struct change *change = change_create(CHANGE_SAVE, &queue, 1);
    change->purges = queue->is_being_purged = true;
    journal_submit(queue->journal, change, session);
    queue->target.ticket = change->ticket;
    return count + queue->incoming.count;
}

void queue_complete_purge(struct queue *queue, bool committed)
{
    queue->is_being_purged = false;
    queue->broker->progressed = true;
    queue_schedule(queue);
    if (!committed || queue->deleted)
        return;
    queue_forget_key(queue, NULL);
    queue_discard_ready(queue);
    if (queue->stored)
        queue->journal->store->purge(queue->stored);
    if (queue->receipts)
        receipts_want_check(queue, &queue->receipts->after_purge);
    queue_mark_unsaved(queue);
}
