#include "broker/topology/vhost_lifecycle.h"

#include "broker/exchange/history.h"
#include "broker/exchange/type_table.h"
#include "broker/session/event.h"
#include "broker/topology/exchange_lifecycle.h"
#include "broker/topology/queue_removal.h"
#include "broker/topology/topology_events.h"
#include "broker/transfer/outbox_send.h"

#define TRACE_EXCHANGE "amq.rabbitmq.trace"

static const struct standard_exchange {
    const char *name;
    const char *type;
    bool internal;
    bool is_in_default_vhost_only;
} standard_exchanges[] = {
    {"", "direct", false, false},
    {"amq.direct", "direct", false, false},
    {"amq.fanout", "fanout", false, false},
    {"amq.topic", "topic", false, false},
    {"amq.headers", "headers", false, false},
    {"amq.match", "headers", false, false},
    {TRACE_EXCHANGE, "topic", true, false},
    {EVENT_EXCHANGE, "topic", true, true},
    {"amq.rabbitmq.log", "topic", true, true},
};

static bool belongs_in(const struct standard_exchange *exchange, struct bytes vhost)
{
    return !exchange->is_in_default_vhost_only || bytes_equal(vhost, default_vhost_name());
}

const struct exchange_type *standard_exchange_type(struct bytes vhost, struct bytes name)
{
    for (size_t i = 0; i < COUNT_OF(standard_exchanges); i++)
        if (bytes_are(name, standard_exchanges[i].name) &&
            belongs_in(&standard_exchanges[i], vhost))
            return exchange_type_named(bytes_of_text(standard_exchanges[i].type));
    return NULL;
}

size_t declared_exchange_count(const struct broker *broker)
{
    return broker->counts.exchanges - broker->counts.standard_exchanges;
}

static void create_standard_exchanges(struct vhost *vhost)
{
    for (size_t i = 0; i < COUNT_OF(standard_exchanges); i++) {
        const struct standard_exchange *standard = &standard_exchanges[i];
        if (!belongs_in(standard, vhost->name))
            continue;
        vhost->broker->counts.standard_exchanges++;
        exchange_create(vhost, &(struct exchange_definition){.name = bytes_of_text(standard->name),
                                                             .type = bytes_of_text(standard->type),
                                                             .durable = true,
                                                             .internal = standard->internal});
    }
}

struct vhost *vhost_create(struct journal *journal, struct bytes name)
{
    struct broker *broker = journal->broker;
    struct vhost *vhost = allocate_zeroed(sizeof *vhost);
    vhost->broker = broker;
    vhost->journal = journal;
    vhost->name = bytes_copy(name);
    list_init(&vhost->policies);
    list_init(&vhost->operator_policies);
    map_add(&broker->vhosts, &vhost->node, vhost->name);
    create_standard_exchanges(vhost);
    vhost->default_exchange = MAP_FIRST(&vhost->exchanges, struct exchange);
    outbox_init(&vhost->firehose, broker, &broker->ever.dropped_traces);
    outbox_attach(&vhost->firehose, vhost_find_exchange(vhost, BYTES(TRACE_EXCHANGE)));
    if (bytes_equal(name, default_vhost_name()))
        outbox_attach(&broker->events.outbox, vhost_find_exchange(vhost, BYTES(EVENT_EXCHANGE)));
    return vhost;
}

void vhost_destroy(struct vhost *vhost)
{
    struct broker *broker = vhost->broker;
    outbox_free(&vhost->firehose);
    if (bytes_equal(vhost->name, default_vhost_name()))
        outbox_detach(&broker->events.outbox);
    map_for_each (exchange, &vhost->exchanges, struct exchange) {
        if (standard_exchange_type(vhost->name, exchange->target.name))
            broker->counts.standard_exchanges--;
        else if (!exchange->durable)
            event_target_deleted(&exchange->target, BY_THE_SERVER);
        exchange_destroy(exchange);
    }
    map_for_each (queue, &vhost->queues, struct queue) {
        if (!queue->is_stored)
            event_target_deleted(&queue->target, BY_THE_SERVER);
        queue_destroy(queue);
    }
    policies_free(&vhost->policies);
    policies_free(&vhost->operator_policies);
    map_remove(&vhost->broker->vhosts, &vhost->node);
    free_log_note(&broker->freed, vhost);
    bytes_free(vhost->name);
    free(vhost->traffic);
    sample_log_free(&vhost->samples);
    free(vhost);
}

void vhost_unload(struct vhost *vhost)
{
    map_for_each (queue, &vhost->queues, struct queue)
        if (queue->stored)
            vhost->journal->store->unload(queue->stored);
    vhost_destroy(vhost);
}

bool vhost_is_idle(const struct vhost *vhost)
{
    if (vhost->client_count || vhost->state != VHOST_READY || vhost->is_being_deleted ||
        vhost->broker->waiting_dead_letters || vhost->firehose.weight ||
        vhost->broker->events.outbox.for_store.count)
        return false;
    map_for_each (exchange, &vhost->exchanges, struct exchange)
        if (!exchange->durable ||
            (exchange->history && list_is_linked(&exchange->history->in_journal)))
            return false;
    map_for_each (queue, &vhost->queues, struct queue)
        if (!queue->stored || queue->unsaved || queue->actions.waiting ||
            (queue_is_shared(queue) && (queue->ready.count || queue_awaits_count(queue))))
            return false;
    return true;
}
