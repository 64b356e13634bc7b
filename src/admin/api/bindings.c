#include "admin/api/bindings.h"

#include <inttypes.h>

#include "admin/calls/api_session.h"
#include "admin/calls/resources.h"
#include "admin/http/columns.h"
#include "admin/http/listing.h"
#include "admin/http/members.h"
#include "broker/exchange/binding.h"
#include "broker/reply_address.h"
#include "broker/topology/reply_queue.h"

/* The values of /api/bindings/VHOST/e/SOURCE/KIND/TARGET/KEY. */
enum { SOURCE = 1, KIND, TARGET, KEY };

/* What tells apart the bindings between two ends: the quoted routing key, then a tilde and a hash
 * of any arguments, which are sorted. It is the same after a restart. The caller frees it. */
static char *properties_key(struct bytes key, struct bytes arguments)
{
    char *quoted = evhttp_uriencode((const char *)key.data, (ev_ssize_t)key.size, true);
    struct buffer escaped = {0};
    for (const char *at = quoted; *at; at++)
        buffer_add(&escaped, *at == '~' ? BYTES("%7E") : bytes_at(at, 1));
    struct bytes text = buffer_bytes(&escaped);
    char *whole = arguments.size ? format_text("%.*s~%016" PRIx64, PRINT_BYTES(text),
                                               hash_bytes((const uint64_t[2]){0}, arguments))
                                 : format_text("%.*s", PRINT_BYTES(text.size ? text : BYTES("~")));
    buffer_free(&escaped);
    free(quoted);
    return whole;
}

static json_t *describe(void *object)
{
    const struct binding *binding = object;
    char *key = properties_key(binding->key, binding->arguments);
    json_t *item = json_pack("{s:o, s:o, s:o, s:s, s:o, s:o, s:s}", "source",
                             json_from_bytes(binding->source->target.name), "vhost",
                             json_from_bytes(binding->source->vhost->name), "destination",
                             json_from_bytes(binding->target->name), "destination_type",
                             binding->target->is_exchange ? "exchange" : "queue", "routing_key",
                             json_from_bytes(binding->key), "arguments",
                             json_from_table(binding->arguments), "properties_key", key);
    free(key);
    return item;
}

/* The default exchange routes by name, and is shown as bound to every queue. */
static json_t *describe_implicit(void *object)
{
    struct queue *queue = object;
    return describe(&(struct binding){.source = queue->vhost->default_exchange,
                                      .target = &queue->target,
                                      .key = queue->target.name,
                                      .arguments = NO_BYTES});
}

static void add_from(struct listing *listing, const struct exchange *source)
{
    if (source == source->vhost->default_exchange)
        map_for_each (queue, &source->vhost->queues, struct queue)
            if (!is_reply_address(queue->target.name))
                listing_add(listing, queue, describe_implicit);
    map_for_each (binding, &source->bindings, struct binding)
        listing_add(listing, binding, describe);
}

static bool is_implicitly_bound(const struct target *target, const struct exchange *source)
{
    return !target->is_exchange && (!source || source == source->vhost->default_exchange);
}

/* Those from `source`, or from anywhere if that is NULL. There are none if `target` is NULL. */
static void list_to(struct call *call, struct target *target, const struct exchange *source)
{
    struct listing *listing = listing_create(call);
    if (target && is_implicitly_bound(target, source))
        listing_add(listing, target_queue(target), describe_implicit);
    if (target)
        list_for_each (binding, &target->bindings, struct binding, at_target)
            if (!source || binding->source == source)
                listing_add(listing, binding, describe);
    listing_reply(listing);
}

static void add_bindings(struct listing *listing, struct vhost *vhost)
{
    map_for_each (exchange, &vhost->exchanges, struct exchange)
        add_from(listing, exchange);
}

static void list_bindings(struct call *call)
{
    reply_from_vhosts(call, add_bindings);
}

static void list_from_exchange(struct call *call)
{
    const struct exchange *exchange = exchange_of_path(call);
    struct listing *listing = listing_create(call);
    if (exchange)
        add_from(listing, exchange);
    listing_reply(listing);
}

static void list_to_exchange(struct call *call)
{
    struct exchange *exchange = exchange_of_path(call);
    list_to(call, exchange ? &exchange->target : NULL, NULL);
}

static void list_to_queue(struct call *call)
{
    struct queue *queue = queue_of_path(call);
    list_to(call, queue ? &queue->target : NULL, NULL);
}

static struct binding_definition ends_of_path(const struct call *call)
{
    bool to_exchange = strcmp(call->values[KIND], "e") == 0;
    return (struct binding_definition){.source = exchange_name_in_path(call, SOURCE),
                                       .target = to_exchange ? exchange_name_in_path(call, TARGET)
                                                             : queue_name_in_path(call, TARGET),
                                       .to_exchange = to_exchange};
}

static bool names_kind(const struct call *call)
{
    return strcmp(call->values[KIND], "e") == 0 || strcmp(call->values[KIND], "q") == 0;
}

/* NULL unless both ends exist. */
static struct target *target_of_path(const struct call *call)
{
    struct binding_definition ends = ends_of_path(call);
    return names_kind(call) && exchange_of_path(call)
               ? vhost_find_target(call_vhost(call), ends.to_exchange, ends.target)
               : NULL;
}

static void list_between(struct call *call)
{
    list_to(call, target_of_path(call), exchange_of_path(call));
}

static bool path_has_key(const struct call *call, struct bytes routing_key, struct bytes arguments)
{
    char *key = properties_key(routing_key, arguments);
    bool is_named = strcmp(key, call->values[KEY]) == 0;
    free(key);
    return is_named;
}

static struct binding *binding_of_path(const struct call *call)
{
    const struct exchange *source = exchange_of_path(call);
    struct target *target = target_of_path(call);
    if (!target)
        return NULL;
    list_for_each (binding, &target->bindings, struct binding, at_target)
        if (binding->source == source && path_has_key(call, binding->key, binding->arguments))
            return binding;
    return NULL;
}

static void get_binding(struct call *call)
{
    struct target *target = target_of_path(call);
    struct binding *binding = binding_of_path(call);
    if (target && is_implicitly_bound(target, exchange_of_path(call)) &&
        path_has_key(call, target->name, NO_BYTES))
        call_reply_found(call, describe_implicit(target_queue(target)));
    else
        call_reply_found(call, binding ? describe(binding) : NULL);
}

/* Relative to the path of the POST, as RabbitMQ gives it. */
static char *location_of(const struct call *call, const struct binding_definition *definition)
{
    struct buffer sorted = {0};
    table_add_sorted(&sorted, definition->arguments);
    char *key = properties_key(definition->key, buffer_bytes(&sorted));
    char *segments[] = {
        evhttp_uriencode(call->values[TARGET], (ev_ssize_t)call->value_sizes[TARGET], false),
        evhttp_encode_uri(key)};
    char *location = format_text("%s/%s", segments[0], segments[1]);
    free(segments[0]);
    free(segments[1]);
    free(key);
    buffer_free(&sorted);
    return location;
}

static struct outcome add_binding(struct api_session *api_session)
{
    struct call *call = api_session->call;
    struct binding_definition definition = ends_of_path(call);
    TRY(member_short_string(call->body, "routing_key", &definition.key));
    TRY(member_table(call->broker, call->body, "arguments", &api_session->arguments));
    definition.arguments = buffer_bytes(&api_session->arguments);
    TRY(topology_bind(api_session->session, definition));
    api_session->status = HTTP_CREATED;
    call->location = location_of(call, &definition);
    return DONE;
}

static void post_binding(struct call *call)
{
    if (names_kind(call))
        api_session_run(call, add_binding);
    else
        call_not_found(call);
}

static struct outcome remove_binding(struct api_session *api_session)
{
    const struct binding *binding = binding_of_path(api_session->call);
    if (!binding) /* it went while the call waited */
        return DONE;
    struct binding_definition definition = ends_of_path(api_session->call);
    definition.key = binding->key;
    definition.arguments = binding->arguments;
    return topology_unbind(api_session->session, definition);
}

static void delete_binding(struct call *call)
{
    if (binding_of_path(call))
        api_session_run(call, remove_binding);
    else
        call_not_found(call);
}

const struct api_route binding_routes[] = {
    {EVHTTP_REQ_GET, "/api/bindings", TAG_MANAGEMENT, list_bindings},
    {EVHTTP_REQ_GET, "/api/bindings/{vhost}", TAG_MANAGEMENT, list_bindings},
    {EVHTTP_REQ_GET, "/api/bindings/{vhost}/e/{name}/*/{name}", TAG_MANAGEMENT, list_between},
    {EVHTTP_REQ_POST, "/api/bindings/{vhost}/e/{name}/*/{name}", TAG_MANAGEMENT, post_binding},
    {EVHTTP_REQ_GET, "/api/bindings/{vhost}/e/{name}/*/{name}/+", TAG_MANAGEMENT, get_binding},
    {EVHTTP_REQ_DELETE, "/api/bindings/{vhost}/e/{name}/*/{name}/+", TAG_MANAGEMENT,
     delete_binding},
    {EVHTTP_REQ_GET, "/api/exchanges/{vhost}/{name}/bindings/source", TAG_MANAGEMENT,
     list_from_exchange},
    {EVHTTP_REQ_GET, "/api/exchanges/{vhost}/{name}/bindings/destination", TAG_MANAGEMENT,
     list_to_exchange},
    {EVHTTP_REQ_GET, "/api/queues/{vhost}/{name}/bindings", TAG_MANAGEMENT, list_to_queue},
    {0},
};
