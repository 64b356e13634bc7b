#include "federation/federation.h"

#include "broker/configuration.h"
#include "broker/exchange/binding.h"
#include "broker/queue/queue.h"
#include "broker/watcher.h"
#include "federation/downstream.h"

struct federation {
    struct service service;
    struct target_watcher watcher;
    struct link_host host;
    struct supervisor *supervisor;
    struct federation **handle;
    struct list downstreams;
    struct list due;
    struct timer timer;

    /* As last reviewed. */
    int64_t version;
    bool may_dial;
};

static struct federation *federation_of(const struct downstream *downstream)
{
    return CONTAINER_OF(downstream->host, struct federation, host);
}

static void review_downstream(struct federation *federation, struct downstream *downstream)
{
    const struct vhost *vhost = downstream->vhost;
    /* Its links clean up once the deletion has committed. */
    if (vhost->is_being_deleted && federation->supervisor->conditions.holds_lease)
        return;
    enum order order = supervisor_order(federation->supervisor, vhost->name, false);
    if (order == ORDER_ABORT)
        downstream_abort(downstream);
    else if (order == ORDER_STOP)
        downstream_stop(downstream);
    else if (!target_is_federated(downstream->target))
        downstream_destroy(downstream, true);
    else if (downstream->is_stale)
        downstream_update(downstream, !federation->may_dial);
}

static void on_due(struct timer *timer)
{
    struct federation *federation = CONTAINER_OF(timer, struct federation, timer);
    for (struct downstream *next; (next = LIST_POP(&federation->due, struct downstream, in_due));) {
        list_for_each (link, &next->links, struct federation_link, in_owner)
            if (link->kind->review_demand)
                link->kind->review_demand(link);
        if (next->is_stale)
            review_downstream(federation, next);
    }
}

static void make_due(struct downstream *downstream)
{
    struct federation *federation = federation_of(downstream);
    struct clock *clock = &federation->host.broker->clock;
    list_enlist(&federation->due, &downstream->in_due);
    timer_set_by(clock, &federation->timer, clock->now);
}

static void on_policy_applied(struct target_watcher *watcher, struct target *target)
{
    struct federation *federation = CONTAINER_OF(watcher, struct federation, watcher);
    if (!target->watch && target_is_federated(target))
        list_append(&federation->downstreams,
                    &downstream_create(&federation->host, target)->in_all);
    struct downstream *downstream = target->watch;
    if (!downstream)
        return;
    downstream->is_stale = true;
    make_due(downstream);
}

static void on_gone(struct target *target)
{
    struct downstream *downstream = target->watch;
    downstream_destroy(downstream, target->is_being_deleted || downstream->vhost->is_being_deleted);
}

static void count_binding(const struct binding *binding, int difference)
{
    const struct downstream *downstream = binding->source->target.watch;
    list_for_each (link, &downstream->links, struct federation_link, in_owner)
        link->kind->count_binding(link, binding, difference);
}

static void on_binding_added(const struct binding *binding)
{
    count_binding(binding, 1);
}

static void on_binding_removed(const struct binding *binding)
{
    count_binding(binding, -1);
}

static void on_demand_changed(struct target *queue)
{
    make_due(queue->watch);
}

static void start_watching(struct federation *federation)
{
    struct broker *broker = federation->host.broker;
    broker->watcher = &federation->watcher;
    map_for_each (vhost, &broker->vhosts, struct vhost) {
        map_for_each (exchange, &vhost->exchanges, struct exchange)
            on_policy_applied(broker->watcher, &exchange->target);
        map_for_each (queue, &vhost->queues, struct queue)
            on_policy_applied(broker->watcher, &queue->target);
    }
}

static void stop_watching(struct federation *federation, bool cleans_up)
{
    list_for_each (downstream, &federation->downstreams, struct downstream, in_all)
        downstream_destroy(downstream, cleans_up);
    federation->host.broker->watcher = NULL;
}

static void follow_configuration(struct federation *federation)
{
    const struct broker *broker = federation->host.broker;
    if (!upstreams_are_defined(broker))
        stop_watching(federation, federation->supervisor->conditions.holds_lease);
    else if (!broker->watcher)
        start_watching(federation);
    list_for_each (downstream, &federation->downstreams, struct downstream, in_all)
        downstream->is_stale = true;
}

static void review(struct service *service)
{
    struct federation *federation = CONTAINER_OF(service, struct federation, service);
    int64_t version = configuration_version(federation->host.broker);
    bool may_dial = federation->supervisor->conditions.may_dial;
    if (version != federation->version || may_dial != federation->may_dial) {
        federation->version = version;
        federation->may_dial = may_dial;
        follow_configuration(federation);
    }
    list_for_each (downstream, &federation->downstreams, struct downstream, in_all)
        review_downstream(federation, downstream);
}

static bool has_stopped(const struct service *service)
{
    return list_is_empty(&CONTAINER_OF(service, struct federation, service)->host.stopping);
}

static void destroy(struct service *service)
{
    struct federation *federation = CONTAINER_OF(service, struct federation, service);
    stop_watching(federation, false);
    list_for_each (link, &federation->host.stopping, struct federation_link, in_owner)
        federation_link_free(link);
    timer_cancel(&federation->host.broker->clock, &federation->timer);
    *federation->handle = NULL;
    free(federation);
}

void federation_create(struct supervisor *supervisor, struct federation **handle)
{
    struct federation *federation = allocate(sizeof *federation);
    *federation = (struct federation){
        .service = {.review = review, .has_stopped = has_stopped, .destroy = destroy},
        .watcher = {.policy_applied = on_policy_applied,
                    .gone = on_gone,
                    .binding_added = on_binding_added,
                    .binding_removed = on_binding_removed,
                    .demand_changed = on_demand_changed},
        .host = {.broker = supervisor->broker,
                 .links = supervisor->links,
                 .budget = &supervisor->budget},
        .supervisor = supervisor,
        .handle = handle,
        .timer.fire = on_due,
    };
    list_init(&federation->host.stopping);
    list_init(&federation->downstreams);
    list_init(&federation->due);
    supervisor_add(supervisor, &federation->service);
    *handle = federation;
}

void federation_visit_links(const struct federation *federation,
                            void (*visit)(void *context, struct federation_link *link),
                            void *context)
{
    if (!federation)
        return;
    list_for_each (downstream, &federation->downstreams, struct downstream, in_all)
        list_for_each (link, &downstream->links, struct federation_link, in_owner)
            visit(context, link);
}

void federation_restart_link(struct federation *federation, struct federation_link *link)
{
    struct downstream *downstream = link->target->watch;
    federation_link_stop(link, false);
    downstream->is_stale = true;
    review_downstream(federation, downstream);
}
