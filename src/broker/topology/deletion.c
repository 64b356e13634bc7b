#include "broker/topology/deletion.h"

#include "base/log.h"
#include "broker/exchange/route.h"
#include "broker/topology/catalog.h"
#include "broker/topology/exchange_lifecycle.h"
#include "broker/topology/queue_removal.h"
#include "broker/topology/topology_events.h"

enum { FIRST_RETRY_MS = 500, MOST_DOUBLINGS = 7 };

static struct vhost *vhost_of(struct target *target)
{
    return target->is_exchange ? target_exchange(target)->vhost : target_queue(target)->vhost;
}

static bool is_unused(struct target *target)
{
    return target->is_exchange ? map_count(&target_exchange(target)->bindings) == 0
                               : target_queue(target)->consumer_count == 0;
}

bool target_auto_deletes(struct target *target)
{
    const struct vhost *vhost = vhost_of(target);
    return !vhost->broker->stopping &&
           !(target_is_stored(target) && (vhost->is_closing_clients || vhost->is_being_deleted));
}

/* Notes a source that has just lost a binding, if that was what kept it. */
static void collect_if_abandoned(struct exchange *source, struct list *abandoned)
{
    if (!source->auto_delete || !is_unused(&source->target) ||
        !target_auto_deletes(&source->target))
        return;
    source->target.is_abandoned = true;
    if (!source->target.is_being_deleted)
        list_enlist(abandoned, &source->pending);
}

static void destroy(struct target *target, struct list *abandoned, const struct session *session)
{
    event_target_deleted(target, session_user_name(session));
    target->is_being_deleted = true; /* it may be bound to itself */
    list_for_each (binding, &target->bindings, struct binding, at_target) {
        struct exchange *source = binding->source;
        binding_destroy(binding);
        collect_if_abandoned(source, abandoned);
    }
    if (target->is_exchange)
        exchange_destroy(target_exchange(target));
    else
        queue_destroy(target_queue(target));
}

/* A list and not recursion, as clients choose how long a chain of exchanges is. */
static void delete_abandoned(struct list *abandoned, struct session *session)
{
    for (struct exchange *next; (next = LIST_POP(abandoned, struct exchange, pending));) {
        if (next->durable)
            catalog_delete_target(&next->target, session)->is_automatic = true;
        else
            destroy(&next->target, abandoned, NULL);
    }
}

void target_remove(struct target *target, struct session *session)
{
    struct list abandoned;
    list_init(&abandoned);
    destroy(target, &abandoned, session);
    delete_abandoned(&abandoned, session);
}

void binding_remove(struct binding *binding, struct session *session)
{
    struct list abandoned;
    list_init(&abandoned);
    struct exchange *source = binding->source;
    event_binding_deleted(binding, session_user_name(session));
    binding_destroy(binding);
    collect_if_abandoned(source, &abandoned);
    delete_abandoned(&abandoned, session);
}

static void target_delete(struct target *target, struct session *session)
{
    if (!target_is_stored(target))
        target_remove(target, session);
    else if (!target->is_being_deleted)
        catalog_delete_target(target, session);
}

void queue_delete(struct queue *queue, struct session *session)
{
    target_delete(&queue->target, session);
}

void exchange_delete(struct exchange *exchange, struct session *session)
{
    target_delete(&exchange->target, session);
}

void binding_delete(struct binding *binding, struct session *session)
{
    if (binding_is_stored(binding))
        catalog_delete_binding(binding, session);
    else
        binding_remove(binding, session);
}

void queue_abandon(struct queue *queue)
{
    queue->target.is_abandoned = true;
    queue_delete(queue, NULL);
}

void vhost_begin_deletion(struct vhost *vhost)
{
    char *reason = format_text("vhost '%.*s' is deleted", PRINT_BYTES(vhost->name));
    vhost->is_being_deleted = true;
    vhost_close_clients(vhost, reason);
    free(reason);
    map_for_each (queue, &vhost->queues, struct queue)
        if (queue->is_stored)
            catalog_delete_target(&queue->target, NULL)->joined = true;
    map_for_each (exchange, &vhost->exchanges, struct exchange)
        if (exchange->durable && exchange->target.name.size &&
            !bytes_start_with(exchange->target.name, BYTES("amq.")))
            catalog_delete_target(&exchange->target, NULL)->joined = true;
}

static void on_retry_due(struct timer *timer)
{
    struct target *target = CONTAINER_OF(timer, struct target, retry_timer);
    target->is_abandoned = is_unused(target);
    if (target->is_abandoned && target_auto_deletes(target))
        target_delete(target, NULL);
}

/* The timer that is to delete it again, or NULL. An expired queue waits on its lease, so that any
 * use of it renews that as usual. */
static struct timer *retry_timer_of(struct target *target)
{
    target->retry_timer.fire = on_retry_due;
    if (target->is_abandoned)
        return &target->retry_timer;
    struct queue *queue = target->is_exchange ? NULL : target_queue(target);
    return queue && queue->settings.expires != UNLIMITED && is_unused(target) &&
                   !timer_is_set(&queue->lease_timer)
               ? &queue->lease_timer
               : NULL;
}

void target_keep(struct target *target, const char *failure)
{
    struct vhost *vhost = vhost_of(target);
    target->is_being_deleted = false;
    if (!target->is_exchange)
        queue_schedule(target_queue(target));
    struct timer *timer = retry_timer_of(target);
    if (!timer)
        return;
    int wait = FIRST_RETRY_MS << target->retry_doublings;
    target->retry_doublings += target->retry_doublings < MOST_DOUBLINGS;
    log_error("cannot delete the unused " RESOURCE ", and will try again in %g s: %s",
              PRINT_RESOURCE(target->is_exchange ? "exchange" : "queue", target->name, vhost),
              wait / 1000.0, failure);
    timer_set(&vhost->broker->clock, timer, vhost->broker->clock.now + wait);
}

/* An auto-delete exchange goes only if all its bindings do, so its first tells whether it may. That
 * can lead on to another such exchange, and round in a circle, which route_stamp detects. */
static uint64_t ticket_that_may_abandon(struct exchange *exchange)
{
    const struct journal *journal = exchange->vhost->journal;
    uint64_t stamp = ++exchange->vhost->broker->route->stamp;
    while (exchange && exchange->auto_delete && exchange->target.route_stamp != stamp) {
        exchange->target.route_stamp = stamp;
        const struct binding *first = MAP_FIRST(&exchange->bindings, struct binding);
        if (!first)
            break;
        if (!journal_is_complete(journal, first->ticket))
            return first->ticket;
        if (first->target->is_being_deleted)
            return first->target->ticket;
        exchange = first->target->is_exchange ? target_exchange(first->target) : NULL;
    }
    return 0;
}

uint64_t target_open_ticket(struct target *target)
{
    if (!journal_is_complete(vhost_of(target)->journal, target->ticket))
        return target->ticket;
    return target->is_exchange ? ticket_that_may_abandon(target_exchange(target)) : 0;
}
