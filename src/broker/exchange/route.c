#include "broker/exchange/route.h"

#include "broker/queue/queue.h"

void route_reach(struct route *route, struct target *target)
{
    route->matched = true;
    if (route->observer)
        route->observer->reach(route->observer, target);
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

void route_reach_every_binding(struct exchange *exchange, const struct routing *routing,
                               struct route *route)
{
    (void)routing;
    map_for_each (binding, &exchange->bindings, struct binding)
        route_reach(route, binding->target);
}

void route_free(struct route *route)
{
    free(route->gates);
    free(route->histories);
    free(route->delayers);
    free(route->queues);
}
