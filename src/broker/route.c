#include "broker/route.h"

#include "broker/vhost.h"

struct routing routing_of(const struct envelope *envelope, const struct properties *properties)
{
    struct routing routing = {
        .keys = {.first = envelope->routing_key, .blind_copies = envelope->blind_keys},
        .properties = properties,
    };
    struct field copies;
    if (properties_have(properties, PROPERTY_HEADERS) &&
        table_find(properties->values[PROPERTY_HEADERS], "CC", &copies) && copies.tag == 'A')
        routing.keys.copies = copies.value;
    return routing;
}

bool routing_keys_next(struct routing_keys *keys, struct bytes *key)
{
    if (!keys->first_taken) {
        keys->first_taken = true;
        *key = keys->first;
        return true;
    }
    struct field item;
    while ((keys->copies.size && array_next(&keys->copies, &item)) ||
           (keys->blind_copies.size && array_next(&keys->blind_copies, &item))) {
        if (field_is_string(item) && item.value.size <= UINT8_MAX) {
            *key = item.value;
            return true;
        }
    }
    return false;
}

void route_reach(struct route *route, struct target *target)
{
    route->matched = true;
    if (target->route_stamp == route->stamp)
        return;
    target->route_stamp = route->stamp;
    if (target->is_exchange) {
        list_append(&route->exchanges, &target_exchange(target)->pending);
        return;
    }
    route->queues =
        grow_array(route->queues, &route->capacity, route->count + 1, sizeof(struct queue *));
    route->queues[route->count++] = target_queue(target);
}

void route_reach_all(struct route *route, const struct list *bindings)
{
    list_for_each (binding, bindings, struct binding, in_index)
        route_reach(route, binding->target);
}

static void match_queue_names(const struct vhost *vhost, struct routing_keys keys,
                              struct route *route)
{
    for (struct bytes key; routing_keys_next(&keys, &key);) {
        struct queue *queue = vhost_find_queue(vhost, key);
        if (queue)
            route_reach(route, &queue->target);
    }
}

static void ask(struct exchange *exchange, const struct routing *routing, struct route *route)
{
    struct vhost *vhost = exchange->vhost;
    route->matched = false;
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

void route_find(struct route *route, struct exchange *exchange, const struct routing *routing)
{
    route->count = 0;
    exchange->target.route_stamp = ++route->stamp;
    list_init(&route->exchanges);
    for (; exchange; exchange = LIST_POP(&route->exchanges, struct exchange, pending))
        ask(exchange, routing, route);
}

void route_free(struct route *route)
{
    free(route->queues);
}
