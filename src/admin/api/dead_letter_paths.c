#include "admin/api/dead_letter_paths.h"

#include "admin/http/listing.h"
#include "broker/exchange/router.h"
#include "broker/queue/queue.h"
#include "codec/json.h"

static json_t *describe_targets(struct exchange *exchange, const struct bytes *key)
{
    json_t *queues = json_array();
    if (!exchange)
        return queues;
    struct route *route = exchange->vhost->broker->route;
    route_find_possible(route, exchange, key);
    for (size_t i = 0; i < route->count; i++) {
        const struct queue *queue = route->queues[i];
        json_array_append_new(queues, json_pack("{s:o, s:I, s:I}", "name",
                                                json_from_bytes(queue->target.name),
                                                "messages_ready", (json_int_t)queue_depth(queue),
                                                "consumers", (json_int_t)queue->consumer_count));
    }
    return queues;
}

static json_t *describe_path(const struct queue *source)
{
    const struct queue_settings *settings = &source->settings;
    const struct bytes *key = settings->has_dead_letter_key ? &settings->dead_letter_key : NULL;
    struct exchange *exchange = vhost_find_exchange(source->vhost, settings->dead_letter_exchange);
    return json_pack("{s:o, s:o, s:b, s:o?, s:[], s:o}", "vhost",
                     json_from_bytes(source->vhost->name), "exchange",
                     json_from_bytes(settings->dead_letter_exchange), "exchange_exists",
                     exchange != NULL, "routing_key", key ? json_from_bytes(*key) : NULL, "sources",
                     "queues", describe_targets(exchange, key));
}

/* Queues with the same exchange and key share a path, so that it is followed only once. */
static json_t *path_of(const struct queue *source, json_t *known, json_t *paths)
{
    const struct queue_settings *settings = &source->settings;
    struct buffer identity = {0};
    buffer_add_u8(&identity, settings->has_dead_letter_key);
    buffer_add_u8(&identity, (uint8_t)settings->dead_letter_exchange.size);
    buffer_add(&identity, settings->dead_letter_exchange);
    buffer_add(&identity, settings->has_dead_letter_key ? settings->dead_letter_key : NO_BYTES);
    const char *text = (const char *)buffer_bytes(&identity).data;
    json_t *path = json_object_getn(known, text, identity.size);
    if (!path) {
        path = describe_path(source);
        json_object_setn_new_nocheck(known, text, identity.size, path);
        json_array_append(paths, path);
    }
    buffer_free(&identity);
    return path;
}

static void add_paths(json_t *paths, const struct vhost *vhost)
{
    json_t *known = json_object();
    map_for_each (queue, &vhost->queues, struct queue)
        if (queue->settings.has_dead_letter_exchange)
            json_array_append_new(json_object_get(path_of(queue, known, paths), "sources"),
                                  json_from_bytes(queue->target.name));
    json_decref(known);
}

static void list_paths(struct call *call)
{
    json_t *paths = json_array();
    map_for_each (vhost, &call->broker->vhosts, struct vhost)
        if (call_may_see(call, vhost->name, TAG_ADMINISTRATOR))
            add_paths(paths, vhost);
    call_reply_list(call, paths);
}

const struct api_route dead_letter_path_routes[] = {
    {EVHTTP_REQ_GET, "/api/pgque/dead-letter-paths", TAG_MANAGEMENT, list_paths},
    {0},
};
