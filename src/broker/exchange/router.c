#include "broker/exchange/router.h"

#include "broker/exchange/delay.h"
#include "broker/exchange/history.h"
#include "broker/queue/queue.h"
#include "broker/reply_address.h"

static void match_queue_names(const struct vhost *vhost, struct routing_keys keys,
                              struct route *route)
{
    for (struct bytes key; routing_keys_next(&keys, &key);) {
        struct queue *queue = vhost_find_queue(vhost, key);
        if (queue)
            route_reach(route, &queue->target);
        else
            route->is_late_reply |= reply_address_is_well_formed(key);
    }
}

static void ask(struct exchange *exchange, const struct routing *routing, struct route *route)
{
    struct vhost *vhost = exchange->vhost;
    route->matched = false;
    if (route->observer)
        route->observer->ask(route->observer, exchange);
    if (exchange->delays && (route->delay = delay_of(routing->properties)) > 0) {
        exchange->has_delayed |= !route->observer;
        route->delayers = grow_array(route->delayers, &route->delayer_capacity,
                                     route->delayer_count + 1, sizeof *route->delayers);
        route->delayers[route->delayer_count++] = exchange->target.name;
        return;
    }
    if (exchange->history && history_wants(routing->properties)) {
        route->histories = grow_array(route->histories, &route->history_capacity,
                                      route->history_count + 1, sizeof *route->histories);
        route->histories[route->history_count++] = exchange->target.name;
    }
    if (exchange == vhost->default_exchange)
        match_queue_names(vhost, routing->keys, route);
    else if (map_count(&exchange->bindings))
        exchange->matcher->match(exchange, routing, route);
    if (route->matched || !exchange->has_alternate)
        return;
    if (route->observer)
        route->observer->fall_back(route->observer, exchange->alternate);
    struct exchange *alternate = vhost_find_exchange(vhost, exchange->alternate);
    if (alternate)
        route_reach(route, &alternate->target);
}

static void begin(struct route *route)
{
    route->count = route->delayer_count = route->history_count = route->gate_count = 0;
    route->is_late_reply = false;
    route->stamp++;
}

/* One that delays the message checks it when it is due. */
static bool add_gate(struct route *route, const struct exchange *exchange,
                     const struct routing *routing, size_t parent)
{
    struct message_key key;
    if (!deduplicates(&exchange->deduplication) ||
        (exchange->delays && delay_of(routing->properties) > 0) ||
        !message_key_find(&exchange->deduplication, routing->properties, &key))
        return false;
    route->gates = grow_array(route->gates, &route->gate_capacity, route->gate_count + 1,
                              sizeof *route->gates);
    struct gate *gate = &route->gates[route->gate_count++];
    *gate = (struct gate){.key = key,
                          .parent = parent,
                          .is_stored = exchange->durable,
                          .name_size = (uint8_t)exchange->target.name.size};
    bytes_put(gate->name, bytes_at(exchange->target.name.data, gate->name_size));
    return true;
}

static void ask_up_to_gates(struct route *route, const struct routing *routing, size_t parent)
{
    for (struct exchange *exchange;
         (exchange = LIST_POP(&route->exchanges, struct exchange, pending));)
        if (!add_gate(route, exchange, routing, parent))
            ask(exchange, routing, route);
}

/* Gates come last, so that what the message also reaches without one is behind none. */
void route_find(struct route *route, struct exchange *exchange, const struct routing *routing)
{
    begin(route);
    if (!exchange)
        return;
    exchange->target.route_stamp = route->stamp;
    list_init(&route->exchanges);
    list_append(&route->exchanges, &exchange->pending);
    ask_up_to_gates(route, routing, 0);
    for (size_t i = 0; i < route->gate_count; i++) {
        route->gates[i].first_queue = route->count;
        route->gates[i].first_delayer = route->delayer_count;
        ask(vhost_find_exchange(exchange->vhost, gate_name(&route->gates[i])), routing, route);
        ask_up_to_gates(route, routing, i + 1);
    }
}

void route_message(struct route *route, struct exchange *exchange, const struct message *message)
{
    struct envelope envelope = message_envelope(message);
    struct properties properties;
    properties_parse(envelope.properties, &properties);
    struct routing routing = routing_of(&envelope, &properties);
    route_find(route, exchange, &routing);
}

void route_try(struct route *route, struct exchange *exchange, const struct message *message,
               struct route_observer *observer)
{
    route->observer = observer;
    route_message(route, exchange, message);
    route->observer = NULL;
}

void route_to_queue(struct route *route, struct queue *queue)
{
    begin(route);
    if (queue)
        route_reach(route, &queue->target);
}

void route_to_target(struct route *route, struct target *target, const struct message *message)
{
    if (target->is_exchange)
        route_message(route, target_exchange(target), message);
    else
        route_to_queue(route, target_queue(target));
}

static void ask_what_is_possible(struct exchange *exchange, const struct bytes *key,
                                 struct route *route)
{
    struct vhost *vhost = exchange->vhost;
    struct routing routing = {.keys.first = key ? *key : NO_BYTES};
    bool is_default = exchange == vhost->default_exchange;
    bool goes_by_key =
        exchange->matcher == &direct_exchange || exchange->matcher == &topic_exchange;
    route->matched = false;
    if (is_default && key)
        match_queue_names(vhost, routing.keys, route);
    else if (goes_by_key && key && map_count(&exchange->bindings))
        exchange->matcher->match(exchange, &routing, route);
    else
        route_reach_every_binding(exchange, &routing, route);
    bool may_miss =
        !route->matched || (goes_by_key && !key) || exchange->matcher == &headers_exchange;
    struct exchange *alternate = may_miss && exchange->has_alternate
                                     ? vhost_find_exchange(vhost, exchange->alternate)
                                     : NULL;
    if (alternate)
        route_reach(route, &alternate->target);
}

void route_find_possible(struct route *route, struct exchange *exchange, const struct bytes *key)
{
    begin(route);
    list_init(&route->exchanges);
    route_reach(route, &exchange->target);
    while ((exchange = LIST_POP(&route->exchanges, struct exchange, pending)))
        ask_what_is_possible(exchange, key, route);
}
