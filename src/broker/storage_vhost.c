/* The part of storage.h by which a store loads vhosts. */

#include "base/log.h"
#include "broker/control/reconfigure.h"
#include "broker/control/turn.h"
#include "broker/exchange/history.h"
#include "broker/exchange/type_table.h"
#include "broker/topology/catalog.h"
#include "broker/topology/exchange_lifecycle.h"
#include "broker/topology/queue_lifecycle.h"
#include "broker/topology/vhost_lifecycle.h"

static struct vhost *find(const struct journal *journal, struct bytes name)
{
    return MAP_FIND(&journal->broker->vhosts, name, struct vhost);
}

void storage_load_vhost(struct journal *journal, struct bytes name)
{
    struct vhost *vhost = vhost_create(journal, name);
    vhost->state = VHOST_STARTING;
    configuration_apply_to(vhost);
}

bool storage_load_exchange(struct journal *journal, struct bytes vhost,
                           const struct exchange_record *record)
{
    struct vhost *found = find(journal, vhost);
    if (!found)
        return true;
    if (!exchange_matcher_for(record->type, record->arguments) ||
        vhost_find_exchange(found, record->name))
        return false;
    exchange_create(found, &(struct exchange_definition){.name = record->name,
                                                         .type = record->type,
                                                         .durable = true,
                                                         .auto_delete = record->auto_delete,
                                                         .internal = record->internal,
                                                         .arguments = record->arguments});
    return true;
}

struct queue *storage_load_queue(struct journal *journal, struct bytes vhost,
                                 const struct queue_record *record)
{
    struct vhost *found = find(journal, vhost);
    struct queue_definition definition = {.name = record->name,
                                          .durable = true,
                                          .auto_delete = record->auto_delete,
                                          .arguments = record->arguments};
    return found ? queue_create(found, &definition, NULL) : NULL;
}

int64_t storage_load_ttl(struct queue *queue, int64_t recorded)
{
    queue->stored_ttl = recorded == queue->settings.message_ttl ? recorded : NO_TTL;
    return queue->settings.message_ttl;
}

void storage_load_deduplication(struct queue *queue)
{
    queue->keys.stored_settings = UNKNOWN_DEDUPLICATION;
}

void storage_load_binding(struct journal *journal, struct bytes vhost,
                          const struct binding_record *record)
{
    struct vhost *found = find(journal, vhost);
    if (!found)
        return;
    struct exchange *source = vhost_find_exchange(found, record->source);
    struct target *target = vhost_find_target(found, record->to_exchange, record->destination);
    if (!source && standard_exchange_type(default_vhost_name(), record->source))
        log_warning("the binding from '%.*s' to '%.*s' in vhost '%.*s' is idle, as only the vhost "
                    "that --default-vhost names has that exchange",
                    PRINT_BYTES(record->source), PRINT_BYTES(record->destination),
                    PRINT_BYTES(vhost));
    if (source && target && !binding_find(source, target, record->key, record->arguments))
        binding_create(source, target, record->key, record->arguments);
}

void storage_load_history(struct journal *journal, struct bytes vhost, struct bytes exchange,
                          int64_t number, struct message *message)
{
    struct vhost *found = find(journal, vhost);
    struct exchange *keeper = found ? vhost_find_exchange(found, exchange) : NULL;
    if (keeper && keeper->history)
        history_restore(keeper->history, number, message);
}

void storage_open_vhosts(struct journal *journal)
{
    map_for_each (vhost, &journal->broker->vhosts, struct vhost) {
        if (vhost->journal != journal || vhost->state != VHOST_STARTING)
            continue;
        vhost->state = VHOST_READY;
        map_for_each (queue, &vhost->queues, struct queue)
            catalog_update_settings(queue);
    }
    broker_wake_all(journal->broker);
}

void storage_visit_vhosts(const struct journal *journal,
                          void (*visit)(struct bytes name, void *context), void *context)
{
    map_for_each (vhost, &journal->broker->vhosts, struct vhost)
        if (vhost->journal == journal)
            visit(vhost->name, context);
}
