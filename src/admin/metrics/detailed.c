#include "admin/metrics/detailed.h"

#include "admin/metrics/exposition.h"
#include "admin/metrics/object_series.h"
#include "admin/views/totals.h"
#include "base/ring.h"
#include "broker/exchange/exchange.h"
#include "broker/queue/queue.h"
#include "broker/reply_address.h"
#include "broker/session/session.h"

struct detailed {
    struct producer producer;
    struct buffer start;
    struct ring series; /* const struct series *, yet to be written */
    size_t step;        /* within the first of those */
    struct ring objects[OF_VHOSTS + 1];
    struct free_log_reader freed;
};

bool detailed_is_asked_for(const struct call *call, const char *families)
{
    for (const struct evkeyval *each = call->query.tqh_first; each; each = each->next.tqe_next) {
        char *word = format_text(" %s ", each->value);
        bool is_it = strcmp(each->key, "family") == 0 && strstr(families, word);
        free(word);
        if (is_it)
            return true;
    }
    return false;
}

static bool wants_vhost(const struct call *call, const struct vhost *vhost)
{
    bool has_filter = false;
    for (const struct evkeyval *each = call->query.tqh_first; each; each = each->next.tqe_next) {
        if (strcmp(each->key, "vhost") != 0)
            continue;
        if (bytes_are(vhost->name, each->value))
            return true;
        has_filter = true;
    }
    return !has_filter;
}

static void add(struct detailed *detailed, enum subject_of_series subject, void *object)
{
    *RING_PUSH(&detailed->objects[subject], void *) = object;
}

static void collect_vhost(struct detailed *detailed, const struct vhost *vhost)
{
    add(detailed, OF_VHOSTS, vhost->default_exchange);
    map_for_each (exchange, &vhost->exchanges, struct exchange)
        add(detailed, OF_EXCHANGES, exchange);
    map_for_each (queue, &vhost->queues, struct queue)
        if (!is_reply_address(queue->target.name))
            add(detailed, OF_QUEUES, queue);
}

static void collect(struct detailed *detailed, const struct call *call)
{
    map_for_each (vhost, &call->broker->vhosts, struct vhost)
        if (wants_vhost(call, vhost))
            collect_vhost(detailed, vhost);
    list_for_each (client, &call->broker->clients, struct client, link) {
        if (!client_connection(client) || !wants_vhost(call, client->vhost))
            continue;
        add(detailed, OF_CONNECTIONS, client);
        list_for_each (session, &client->sessions, struct session, link)
            add(detailed, OF_CHANNELS, session);
    }
}

static void write_step(struct detailed *detailed, struct buffer *out)
{
    const struct series *series = *RING_AT(&detailed->series, 0, const struct series *);
    const struct ring *objects = &detailed->objects[series->subject];
    if (detailed->step == 0)
        expose_family(out, series->name);
    if (detailed->step == objects->count) {
        RING_POP(&detailed->series, const struct series *);
        detailed->step = 0;
        return;
    }
    void *object = *RING_AT(objects, detailed->step++, void *);
    if (!free_log_has(&detailed->freed, object))
        expose_sample(out, series->name, series_labels(series, object),
                      (double)series_value(series, object));
}

static bool produce(struct producer *producer, struct buffer *out)
{
    struct detailed *detailed = CONTAINER_OF(producer, struct detailed, producer);
    buffer_add(out, buffer_bytes(&detailed->start));
    buffer_free(&detailed->start);
    if (!detailed->series.count)
        return false;
    write_step(detailed, out);
    return true;
}

static void destroy(struct producer *producer)
{
    struct detailed *detailed = CONTAINER_OF(producer, struct detailed, producer);
    free_log_close(&detailed->freed);
    buffer_free(&detailed->start);
    ring_free(&detailed->series);
    for (size_t i = 0; i < COUNT_OF(detailed->objects); i++)
        ring_free(&detailed->objects[i]);
    free(detailed);
}

struct producer *detailed_create(const struct call *call, struct buffer *start)
{
    struct detailed *detailed = allocate(sizeof *detailed);
    *detailed =
        (struct detailed){.producer = {produce, destroy, .is_metrics = true}, .start = *start};
    *start = (struct buffer){0};
    for (const struct series *series = object_series; series->name; series++)
        if (detailed_is_asked_for(call, series->families))
            *RING_PUSH(&detailed->series, const struct series *) = series;
    free_log_open(&call->broker->freed, &detailed->freed);
    if (detailed->series.count)
        collect(detailed, call);
    return &detailed->producer;
}
