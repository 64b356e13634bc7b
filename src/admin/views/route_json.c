#include "admin/views/route_json.h"

#include "broker/exchange/delay.h"
#include "broker/exchange/router.h"
#include "broker/queue/queue.h"
#include "codec/json.h"

struct recorder {
    struct route_observer observer;
    const struct route *route;
    json_t *steps;
    const struct exchange *asked; /* last */
    json_t *step;                 /* at that exchange */
    json_t *seen; /* the targets of that step, as keys: several bindings may lead to one */
};

static struct recorder *recorder_of(struct route_observer *observer)
{
    return CONTAINER_OF(observer, struct recorder, observer);
}

static bool is_gate(const struct route *route, const struct exchange *exchange)
{
    for (size_t i = 0; i < route->gate_count; i++)
        if (bytes_equal(gate_name(&route->gates[i]), exchange->target.name))
            return true;
    return false;
}

static void on_ask(struct route_observer *observer, const struct exchange *exchange)
{
    struct recorder *recorder = recorder_of(observer);
    recorder->step = json_pack("{s:o, s:s, s:[], s:[], s:b, s:b}", "exchange",
                               json_from_bytes(exchange->target.name), "type", exchange->type->name,
                               "queues", "exchanges", "by_chance", false, "deduplicates",
                               is_gate(recorder->route, exchange));
    json_array_append_new(recorder->steps, recorder->step);
    recorder->asked = exchange;
    json_object_clear(recorder->seen);
}

static void on_reach(struct route_observer *observer, const struct target *target)
{
    struct recorder *recorder = recorder_of(observer);
    char key[32];
    snprintf(key, sizeof key, "%p", (const void *)target);
    if (json_object_get(recorder->seen, key))
        return;
    json_object_set_new(recorder->seen, key, json_true());
    json_array_append_new(
        json_object_get(recorder->step, target->is_exchange ? "exchanges" : "queues"),
        json_from_bytes(target->name));
    if (recorder->asked->matcher->is_random && map_count(&recorder->asked->bindings) > 1)
        json_object_set_new(recorder->step, "by_chance", json_true());
}

static void on_fall_back(struct route_observer *observer, struct bytes alternate)
{
    json_object_set_new(recorder_of(observer)->step, "alternate", json_from_bytes(alternate));
}

static json_t *try_route(struct route *route, struct exchange *exchange,
                         const struct message *message)
{
    struct recorder recorder = {.observer = {on_ask, on_reach, on_fall_back},
                                .route = route,
                                .steps = json_array(),
                                .seen = json_object()};
    route_try(route, exchange, message, &recorder.observer);
    json_decref(recorder.seen);
    json_t *queues = json_array();
    for (size_t i = 0; i < route->count; i++)
        json_array_append_new(queues, json_from_bytes(route->queues[i]->target.name));
    return json_pack("{s:b, s:o, s:o}", "routed", !route_is_empty(route), "queues", queues, "steps",
                     recorder.steps);
}

/* Each try replaces what `route` held, so its delayers are copied first. */
static json_t *try_when_due(struct route *route, const struct vhost *vhost,
                            const struct message *message)
{
    json_t *delayed = json_array();
    size_t count = route->delayer_count;
    if (!count)
        return delayed;
    json_int_t delay = route->delay;
    struct bytes *names = allocate(count * sizeof *names);
    memcpy(names, route->delayers, count * sizeof *names);
    struct message *due = delay_mark(message);
    for (size_t i = 0; i < count; i++) {
        json_t *item = try_route(route, vhost_find_exchange(vhost, names[i]), due);
        json_object_set_new(item, "exchange", json_from_bytes(names[i]));
        json_object_set_new(item, "delay_ms", json_integer(delay));
        json_array_append_new(delayed, item);
    }
    message_release(due);
    free(names);
    return delayed;
}

json_t *json_from_route(struct exchange *exchange, const struct message *message)
{
    struct route *route = exchange->vhost->broker->route;
    json_t *answer = try_route(route, exchange, message);
    json_object_set_new(answer, "delayed", try_when_due(route, exchange->vhost, message));
    return answer;
}
