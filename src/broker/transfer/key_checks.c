#include "broker/transfer/key_checks.h"

#include "broker/queue/queue.h"

bool route_deduplicates(const struct route *route)
{
    for (size_t i = 0; i < route->count; i++)
        if (deduplicates(&route->queues[i]->settings.deduplication) ||
            route->queues[i]->keys.open_changes)
            return true;
    return route->gate_count > 0;
}

struct key_checks *key_checks_allocate(const struct vhost *vhost, size_t items, size_t conditions)
{
    struct key_checks *checks =
        allocate_zeroed(sizeof *checks + items * sizeof(struct key_check) +
                        conditions * sizeof(struct key_check *) + vhost->name.size);
    checks->conditions = (struct key_check **)(checks->items + items);
    uint8_t *name = (uint8_t *)(checks->conditions + conditions);
    bytes_put(name, vhost->name);
    checks->vhost = bytes_at(name, vhost->name.size);
    return checks;
}

void key_checks_free(struct key_checks *checks)
{
    for (size_t i = 0; i < checks->count; i++) {
        if (checks->items[i].queue)
            queue_release(checks->items[i].queue);
        else
            bytes_free(checks->items[i].name);
    }
    free(checks);
}

/* A transaction's route may name an exchange that has been deleted since. */
static struct cached_key *find_at_exchange(const struct vhost *vhost, struct bytes name,
                                           const struct message_key *key)
{
    const struct exchange *exchange = vhost ? vhost_find_exchange(vhost, name) : NULL;
    return exchange ? key_cache_find(vhost->broker, &exchange->keys, key) : NULL;
}

bool route_awaits_key(const struct vhost *vhost, const struct route *route)
{
    for (size_t i = 0; i < route->gate_count; i++) {
        const struct gate *gate = &route->gates[i];
        const struct cached_key *cached = find_at_exchange(vhost, gate_name(gate), &gate->key);
        if (cached && cached->is_pending)
            return true;
    }
    return false;
}

static void add_gate(struct key_checks *checks, const struct vhost *vhost,
                     const struct route *route, const struct gate *gate)
{
    struct key_check *check = &checks->items[checks->count++];
    *check = (struct key_check){.key = gate->key,
                                .name = bytes_copy(gate_name(gate)),
                                .parent = gate->parent ? &checks->items[gate->parent - 1] : NULL,
                                .is_stored = gate->is_stored};
    if (find_at_exchange(vhost, check->name, &check->key))
        check->verdict = KEY_DUPLICATE;
    for (size_t i = gate->first_queue; i < route->count; i++)
        checks->conditions[i] = check;
    for (size_t i = gate->first_delayer; i < route->delayer_count; i++)
        checks->conditions[route->count + i] = check;
}

static void add_queue(struct key_checks *checks, struct key_check **condition, struct queue *queue,
                      const struct properties *properties)
{
    struct message_key key;
    if (!deduplicates(&queue->settings.deduplication) || queue->deleted ||
        !message_key_find(&queue->settings.deduplication, properties, &key))
        return;
    struct key_check *check = &checks->items[checks->count++];
    *check = (struct key_check){.key = key,
                                .name = queue->target.name,
                                .queue = queue_retain(queue),
                                .parent = *condition,
                                .is_stored = queue->is_stored};
    if (key_cache_find(queue->broker, &queue->keys.cache, &key))
        check->verdict = KEY_DUPLICATE;
    *condition = check;
}

struct key_checks *key_checks_create(const struct vhost *vhost, const struct route *route,
                                     const struct message *message, const struct known_keys *known)
{
    size_t most = route->gate_count;
    for (size_t i = 0; i < route->count; i++)
        most += deduplicates(&route->queues[i]->settings.deduplication);
    struct key_checks *checks =
        key_checks_allocate(vhost, most, route->count + route->delayer_count);
    for (size_t i = 0; i < route->gate_count; i++)
        add_gate(checks, vhost, route, &route->gates[i]);
    struct properties properties;
    properties_parse(message_properties(message), &properties);
    for (size_t i = 0; i < route->count; i++)
        add_queue(checks, &checks->conditions[i], route->queues[i], &properties);
    for (size_t i = 0; known && i < checks->count; i++)
        if (known_keys_have(known, &checks->items[i]))
            checks->items[i].verdict = KEY_DUPLICATE;
    return checks;
}

void key_check_take(struct key_check *condition)
{
    for (; condition; condition = condition->parent)
        condition->is_taken = true;
}

void key_check_refuse(struct key_check *condition)
{
    for (; condition; condition = condition->parent)
        condition->is_refused = true;
}

bool key_check_admit(struct key_check *condition)
{
    if (!key_check_passes(condition))
        return false;
    struct queue *queue = condition ? condition->queue : NULL;
    if (!queue)
        return true;
    if (key_cache_find(queue->broker, &queue->keys.cache, &condition->key)) {
        condition->verdict = KEY_DUPLICATE;
        return false;
    }
    key_cache_add(queue->broker, &queue->keys.cache, &condition->key);
    return true;
}

void key_checks_prepare(const struct vhost *vhost, struct key_checks *checks,
                        struct known_keys *known)
{
    for (struct key_check *check = checks->items; check < checks->items + checks->count; check++) {
        if (!check->is_taken)
            continue;
        if (check->is_stored)
            check->action = check->is_refused ? KEY_LOOK_UP : KEY_TAKE;
        if (check->is_refused)
            continue;
        if (known)
            known_keys_add(known, check, false);
        struct exchange *exchange =
            check->queue || check->is_stored ? NULL : vhost_find_exchange(vhost, check->name);
        if (exchange)
            key_cache_add(vhost->broker, &exchange->keys, &check->key)->is_pending =
                check->is_pending = true;
    }
}

static void count_duplicate(struct broker *broker, struct vhost *vhost,
                            const struct key_check *check)
{
    struct exchange *exchange = check->queue ? NULL : vhost_find_exchange(vhost, check->name);
    if (check->queue)
        queue_count(check->queue, TRAFFIC_DUPLICATE);
    if (exchange)
        traffic_add(&exchange->traffic, &broker->clock, TRAFFIC_DUPLICATE, 1);
    traffic_add(&vhost->traffic, &broker->clock, TRAFFIC_DUPLICATE, 1);
    broker->ever.traffic[TRAFFIC_DUPLICATE]++;
}

static void end_pending(struct vhost *vhost, const struct key_check *check, bool has_passed)
{
    struct cached_key *cached = find_at_exchange(vhost, check->name, &check->key);
    if (cached && has_passed)
        cached->is_pending = false;
    else if (cached)
        key_cache_remove(vhost->broker, &vhost_find_exchange(vhost, check->name)->keys,
                         &check->key);
}

void key_checks_complete(struct broker *broker, struct key_checks *checks, bool committed)
{
    struct vhost *vhost = MAP_FIND(&broker->vhosts, checks->vhost, struct vhost);
    for (size_t i = 0; vhost && i < checks->count; i++) {
        const struct key_check *check = &checks->items[i];
        bool is_reached = committed && key_check_passes(check->parent);
        if (check->is_pending)
            end_pending(vhost, check, is_reached);
        if (is_reached && check->verdict == KEY_DUPLICATE)
            count_duplicate(broker, vhost, check);
    }
    key_checks_free(checks);
}
