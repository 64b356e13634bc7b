#include "admin/calls/delayed_counts.h"

#include "admin/calls/store_query.h"
#include "broker/exchange/exchange.h"

enum { TIMEOUT_MS = 2000 };

/* Lasts until the database answers, which may be after the call has gone on without it. */
struct counting {
    struct broker *broker;
    struct call *call;
    void (*then)(struct call *call);
    json_t *vhosts; /* the arguments of each question */
    size_t next;
    struct timer timeout;
};

static bool has_delayer(const struct vhost *vhost)
{
    map_for_each (exchange, &vhost->exchanges, struct exchange)
        if (exchange->delays)
            return true;
    return false;
}

/* `counts` is by each exchange's name in base64, or NULL if they are unknown. */
static void note_counts(const struct counting *counting, size_t index, const json_t *counts)
{
    const struct vhost *vhost =
        MAP_FIND(&counting->broker->vhosts,
                 json_bytes(json_array_get(counting->vhosts, index), "vhost"), struct vhost);
    if (!vhost)
        return;
    struct buffer key = {0};
    map_for_each (exchange, &vhost->exchanges, struct exchange) {
        if (!exchange->delays)
            continue;
        key.size = 0;
        buffer_add_base64(&key, exchange->target.name);
        exchange->delayed.is_known = counts != NULL;
        exchange->delayed.count =
            json_integer_value(json_object_getn(counts, (const char *)key.data, key.size));
    }
    buffer_free(&key);
}

static void go_on(struct timer *timer)
{
    struct counting *counting = CONTAINER_OF(timer, struct counting, timeout);
    struct call *call = counting->call;
    timer_cancel(&counting->broker->clock, timer);
    counting->call = NULL;
    for (; counting->next < json_array_size(counting->vhosts); counting->next++)
        note_counts(counting, counting->next, NULL);
    if (call)
        counting->then(call);
}

static void ask_next(struct counting *counting);

static void on_counted(void *context, json_t *counts, const char *failure)
{
    struct counting *counting = context;
    note_counts(counting, counting->next++, failure ? NULL : counts);
    ask_next(counting);
}

static void ask_next(struct counting *counting)
{
    const json_t *arguments = json_array_get(counting->vhosts, counting->next);
    if (arguments) {
        store_query(counting->broker, "count_delayed", arguments, on_counted, counting);
        return;
    }
    go_on(&counting->timeout);
    json_decref(counting->vhosts);
    free(counting);
}

void delayed_counts_refresh(struct call *call, const char *vhost, void (*then)(struct call *call))
{
    struct broker *broker = call->broker;
    struct counting *counting = allocate(sizeof *counting);
    *counting = (struct counting){broker, call, then, json_array(), 0, {.fire = go_on}};
    map_for_each (each, &broker->vhosts, struct vhost)
        if ((vhost ? bytes_are(each->name, vhost)
                   : call_may_see(call, each->name, TAG_MONITORING)) &&
            has_delayer(each))
            json_array_append_new(counting->vhosts,
                                  json_pack("{s:o}", "vhost", json_from_bytes(each->name)));
    timer_set(&broker->clock, &counting->timeout, broker->clock.now + TIMEOUT_MS);
    ask_next(counting);
}
