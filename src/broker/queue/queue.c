#include "broker/queue/queue.h"

#include "broker/reply_address.h"

struct queue_options queue_storage_options(const struct queue *queue)
{
    return (struct queue_options){.name = queue->target.name,
                                  .min_priority = queue->settings.min_priority,
                                  .max_priority = queue->settings.max_priority,
                                  .mode = queue->settings.mode,
                                  .dead_interval = queue->settings.dead_interval,
                                  .retain = queue->settings.retain,
                                  .is_deleted = queue->deleted,
                                  .has_receipts = queue->receipts != NULL,
                                  .is_stream = queue->type->is_stream,
                                  .max_age = queue->settings.max_age,
                                  .max_bytes = queue->settings.max_length_bytes};
}

static void free_receipts(struct receipts *receipts)
{
    if (!receipts)
        return;
    range_set_free(&receipts->booked);
    range_set_free(&receipts->to_revoke);
    range_set_free(&receipts->revoking);
    range_set_free(&receipts->revoked);
    range_set_free(&receipts->held);
    free(receipts);
}

void queue_release(struct queue *queue)
{
    if (--queue->references)
        return;
    for (unsigned level = 0; level <= queue->settings.max_priority; level++)
        free(queue->subqueues[level]);
    free(queue->subqueues);
    ring_free(&queue->dead_letters.waiting);
    ring_free(&queue->dead_letters.delayed);
    free_receipts(queue->receipts);
    ring_free(&queue->keys.settled);
    free(queue->traffic);
    sample_log_free(&queue->samples);
    bytes_free(queue->target.name);
    bytes_free(queue->arguments);
    bytes_free(queue->merged_policy);
    free(queue);
}

void queue_renew_lease(struct queue *queue)
{
    struct clock *clock = &queue->broker->clock;
    bool runs = queue->settings.expires != UNLIMITED && queue->consumer_count == 0;
    timer_set(clock, &queue->lease_timer, runs ? clock->now + queue->settings.expires : NEVER);
}

uint32_t queue_message_count(const struct queue *queue)
{
    int64_t count = queue->ready.count;
    if (queue->settings.overflow == OVERFLOW_DROP_HEAD && count > queue->settings.max_length)
        count = queue->settings.max_length;
    return count > UINT32_MAX ? UINT32_MAX : (uint32_t)count;
}

int64_t queue_depth(const struct queue *queue)
{
    if (queue->type->is_stream)
        return queue->stream.bounds.next - queue->stream.bounds.first;
    return queue_message_count(queue) + (queue_is_shared(queue) ? queue->sharing.unclaimed : 0);
}

struct outcome queue_check_removable(const struct queue *queue, const char *method)
{
    if (!queue->type->is_stream)
        return DONE;
    return refuse(REPLY_NOT_IMPLEMENTED, "%s not supported by stream queues " RESOURCE, method,
                  PRINT_QUEUE(queue));
}

struct queue *vhost_find_queue(const struct vhost *vhost, struct bytes name)
{
    return MAP_FIND(&vhost->queues, name, struct queue);
}

struct queue *vhost_find_visible_queue(const struct vhost *vhost, struct bytes name)
{
    return is_reply_address(name) ? NULL : vhost_find_queue(vhost, name);
}

void queue_schedule(struct queue *queue)
{
    if (!queue->deleted)
        list_enlist(&queue->broker->scheduled_queues, &queue->scheduled);
}

struct outcome resource_locked(const struct queue *queue)
{
    return refuse(REPLY_RESOURCE_LOCKED,
                  "cannot obtain exclusive access to locked " RESOURCE
                  ". It could be originally declared on another connection or the exclusive "
                  "property value does not match that of the original declaration.",
                  PRINT_QUEUE(queue));
}
