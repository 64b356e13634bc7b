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
    if (exchange->delays && (route->delay = delay_of(routing->properties)) > 0) {
        exchange->has_delayed = true;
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
    struct exchange *alternate = vhost_find_exchange(vhost, exchange->alternate);
    if (alternate)
        route_reach(route, &alternate->target);
}

static void begin(struct route *route)
{
    route->count = route->delayer_count = route->history_count = 0;
    route->is_late_reply = false;
    route->stamp++;
}

void route_find(struct route *route, struct exchange *exchange, const struct routing *routing)
{
    begin(route);
    if (!exchange)
        return;
    exchange->target.route_stamp = route->stamp;
    list_init(&route->exchanges);
    for (; exchange; exchange = LIST_POP(&route->exchanges, struct exchange, pending))
        ask(exchange, routing, route);
}

void route_message(struct route *route, struct exchange *exchange, const struct message *message)
{
    struct envelope envelope = message_envelope(message);
    struct properties properties;
    properties_parse(envelope.properties, &properties);
    struct routing routing = routing_of(&envelope, &properties);
    route_find(route, exchange, &routing);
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
