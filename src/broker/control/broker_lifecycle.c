#include "broker/control/broker_lifecycle.h"

#include "broker/auth/user.h"
#include "broker/control/outage.h"
#include "broker/control/turn.h"
#include "broker/exchange/route.h"
#include "broker/topology/vhost_lifecycle.h"
#include "broker/transfer/outbox_send.h"

struct broker *broker_create(const struct broker_limits *limits, struct clock clock)
{
    struct broker *broker = allocate_zeroed(sizeof *broker);
    broker->limits = *limits;
    broker->clock = clock;
    clock_refresh(&broker->clock);
    broker->meter.limit = limits->memory;
    broker->route = allocate_zeroed(sizeof *broker->route);
    broker->node_name = "";
    outbox_init(&broker->events.outbox, broker, &broker->ever.dropped_events);
    journal_init(&broker->journal, broker);
    list_init(&broker->clients);
    free_log_init(&broker->freed);
    list_init(&broker->actions);
    list_init(&broker->letter_replays);
    list_init(&broker->scheduled_queues);
    list_init(&broker->deferred_queues);
    list_init(&broker->paced_queues);
    list_init(&broker->waiting_sessions);
    list_init(&broker->confirming_sessions);
    list_init(&broker->cached_keys.by_age);
    list_init(&broker->streams.pages);
    list_init(&broker->streams.fetching);
    return broker;
}

void broker_destroy(struct broker *broker)
{
    map_for_each (vhost, &broker->vhosts, struct vhost)
        vhost_destroy(vhost);
    outbox_free(&broker->events.outbox);
    while (!list_is_empty(&broker->deferred_queues))
        broker_advance_deferred(broker);
    map_for_each (user, &broker->users, struct user)
        user_destroy(broker, user);
    journal_free(&broker->journal);
    json_decref(broker->configuration);
    route_free(broker->route);
    free(broker->route);
    free(broker->argument_warnings);
    free(broker->failed_logins);
    free(broker);
}
