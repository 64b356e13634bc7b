#include "broker/topology/queue_lifecycle.h"

#include "broker/ignored_arguments.h"
#include "broker/queue/dead_letter.h"
#include "broker/queue/delayed_retry.h"
#include "broker/queue/receipts.h"
#include "broker/queue/type_table.h"
#include "broker/reply_address.h"
#include "broker/topology/catalog.h"
#include "broker/topology/deletion.h"
#include "broker/topology/operator_policy.h"
#include "broker/topology/queue_removal.h"
#include "broker/topology/topology_events.h"
#include "broker/watcher.h"

static void on_head_expired(struct timer *timer)
{
    queue_schedule(CONTAINER_OF(timer, struct queue, expiry_timer));
}

static void on_lease_ended(struct timer *timer)
{
    queue_delete(CONTAINER_OF(timer, struct queue, lease_timer), NULL);
}

static const struct policy *choose_policy(const struct queue *queue, const struct list *policies)
{
    return is_reply_address(queue->target.name)
               ? NULL
               : policy_for(policies, queue->type->subject, queue->target.name);
}

/* The caller frees the former `merged_policy`, from which the former settings borrow. */
static void choose_settings(struct queue *queue)
{
    queue->policy = choose_policy(queue, &queue->vhost->policies);
    queue->operator_policy = choose_policy(queue, &queue->vhost->operator_policies);
    queue->merged_policy = queue->operator_policy
                               ? operator_policy_merge(queue->operator_policy->definition,
                                                       policy_settings(queue->policy))
                               : (struct bytes){0};
    warn_of_ignored_arguments(queue->vhost, IN_POLICY, queue->target.name,
                              queue_policy_settings(queue));
    queue->settings =
        queue_settings_from(queue->type, queue->arguments, queue_policy_settings(queue));
    if (!queue->is_stored)
        queue->settings.mode = MODE_OWN;
    queue->settings.gives_receipts &= queue->is_stored;
    if (queue->settings.gives_receipts)
        receipts_follow(queue);
    watcher_note_policy(queue->broker, &queue->target);
}

/* As pgque_amqp._set_deduplication does for a stored queue. */
static void forget_outdated_keys(struct queue *queue, const struct deduplication *former)
{
    const struct deduplication *settings = &queue->settings.deduplication;
    if (!deduplicates(settings))
        key_cache_clear(queue->broker, &queue->keys.cache);
    else if (!bytes_equal(settings->header, former->header) ||
             settings->header_ttl != former->header_ttl ||
             settings->header_count != former->header_count)
        key_cache_clear_headers(queue->broker, &queue->keys.cache);
}

void queue_apply_policy(struct queue *queue)
{
    int64_t expires = queue->settings.expires;
    struct deduplication deduplication = queue->settings.deduplication;
    const struct policy *former = queue->policy;
    const struct policy *former_of_operator = queue->operator_policy;
    struct bytes former_merged = queue->merged_policy;
    choose_settings(queue);
    forget_outdated_keys(queue, &deduplication);
    bytes_free(former_merged);
    event_queue_policy(queue, former, former_of_operator);
    if (queue->settings.expires != expires)
        queue_renew_lease(queue);
    queue_tell_store(queue);
    catalog_update_settings(queue);
    queue->trims_first = true;
    queue->broker->progressed = true;
    queue_schedule(queue);
}

struct queue *queue_create(struct vhost *vhost, const struct queue_definition *definition,
                           struct client *owner)
{
    struct queue *queue = allocate_zeroed(sizeof *queue);
    target_init(&queue->target, definition->name, false);
    queue->broker = vhost->broker;
    queue->journal = vhost->journal;
    queue->broker->counts.queues++;
    queue->broker->ever.queues += !is_reply_address(definition->name);
    queue->vhost = vhost;
    queue->references = 1;
    queue->type = queue_type_of(definition->arguments);
    queue->durable = definition->durable;
    queue->auto_delete = definition->auto_delete;
    queue->is_stored = definition->durable && !definition->exclusive;
    queue->subject = journal_subject(SUBJECT_MESSAGES, vhost->name, definition->name);
    queue->arguments = bytes_copy(definition->arguments);
    warn_of_ignored_arguments(vhost, ON_QUEUE, definition->name, definition->arguments);
    choose_settings(queue);
    dead_letters_init(queue);
    delayed_retries_init(queue);
    queue->subqueues =
        allocate_zeroed((queue->settings.max_priority + 1U) * sizeof(struct subqueue *));
    queue->expiry_timer.fire = on_head_expired;
    queue->lease_timer.fire = on_lease_ended;
    queue->stored_ttl = NO_TTL;
    queue->found_oldest_at = NEVER;
    list_init(&queue->in_owner);
    list_init(&queue->consumers);
    list_init(&queue->waiting_consumers);
    list_init(&queue->scheduled);
    list_init(&queue->deferred);
    list_init(&queue->discarded);
    list_init(&queue->stream.fetches);
    if (definition->exclusive) {
        queue->owner = owner;
        list_append(&owner->exclusive_queues, &queue->in_owner);
    }
    map_add(&vhost->queues, &queue->node, queue->target.name);
    vhost->reply_queue_count += is_reply_address(definition->name);
    queue_renew_lease(queue);
    return queue;
}
