#include "broker/topology/exchange_lifecycle.h"

#include "broker/exchange/delay.h"
#include "broker/exchange/history.h"
#include "broker/exchange/type_table.h"
#include "broker/ignored_arguments.h"
#include "broker/watcher.h"

struct exchange *exchange_create(struct vhost *vhost, const struct exchange_definition *definition)
{
    struct exchange *exchange = allocate_zeroed(sizeof *exchange);
    target_init(&exchange->target, definition->name, true);
    exchange->vhost = vhost;
    exchange->type = exchange_type_named(definition->type);
    exchange->matcher = exchange_matcher_for(definition->type, definition->arguments);
    exchange->durable = definition->durable;
    exchange->auto_delete = definition->auto_delete;
    exchange->internal = definition->internal;
    exchange->arguments = bytes_copy(definition->arguments);
    warn_of_ignored_arguments(vhost, ON_EXCHANGE, definition->name, definition->arguments);
    exchange->delays = delay_applies(exchange);
    exchange->history = history_create(exchange);
    exchange_apply_policy(exchange);
    list_init(&exchange->pending);
    vhost->broker->counts.exchanges++;
    map_add(&vhost->exchanges, &exchange->node, exchange->target.name);
    return exchange;
}

void exchange_destroy(struct exchange *exchange)
{
    watcher_note_gone(exchange->vhost->broker, &exchange->target);
    map_for_each (binding, &exchange->bindings, struct binding)
        binding_destroy(binding);
    list_for_each (binding, &exchange->target.bindings, struct binding, at_target)
        binding_destroy(binding);
    key_cache_clear(exchange->vhost->broker, &exchange->keys);
    history_destroy(exchange->history);
    timer_cancel(&exchange->vhost->broker->clock, &exchange->target.retry_timer);
    exchange->vhost->broker->counts.exchanges--;
    free_log_note(&exchange->vhost->broker->freed, exchange);
    map_remove(&exchange->vhost->exchanges, &exchange->node);
    bytes_free(exchange->target.name);
    bytes_free(exchange->arguments);
    free(exchange->traffic);
    sample_log_free(&exchange->samples);
    free(exchange);
}
