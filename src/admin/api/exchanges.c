#include "admin/api/exchanges.h"

#include "admin/calls/api_session.h"
#include "admin/calls/delayed_counts.h"
#include "admin/calls/resources.h"
#include "admin/calls/store_query.h"
#include "admin/http/columns.h"
#include "admin/http/conditions.h"
#include "admin/http/listing.h"
#include "admin/http/members.h"
#include "admin/views/message_stats.h"
#include "admin/views/samples.h"

static json_t *describe(void *object)
{
    const struct exchange *exchange = object;
    json_t *item = json_pack(
        "{s:o, s:o, s:s, s:b, s:b, s:b, s:o}", "name", json_from_bytes(exchange->target.name),
        "vhost", json_from_bytes(exchange->vhost->name), "type", exchange->type->name, "durable",
        exchange->durable, "auto_delete", exchange->auto_delete, "internal", exchange->internal,
        "arguments", json_from_table(exchange->arguments));
    json_object_set_new(item, "message_stats", exchange_message_stats(exchange));
    if (exchange->delayed.is_known)
        json_object_set_new(item, "messages_delayed", json_integer(exchange->delayed.count));
    if (exchange->policy)
        json_object_set_new(item, "policy", json_from_bytes(exchange->policy->name));
    return item;
}

static void add_exchanges(struct listing *listing, struct vhost *vhost)
{
    listing_set_samples(listing, exchange_add_samples);
    map_for_each (exchange, &vhost->exchanges, struct exchange)
        listing_add(listing, exchange, describe);
}

static void reply_with_exchanges(struct call *call)
{
    if (check_still_here(call))
        reply_from_vhosts(call, add_exchanges);
}

static void list_exchanges(struct call *call)
{
    delayed_counts_refresh(call, reply_with_exchanges);
}

static void reply_with_exchange(struct call *call)
{
    if (!check_still_here(call))
        return;
    struct exchange *exchange = exchange_of_path(call);
    json_t *item = exchange ? describe(exchange) : NULL;
    if (item)
        exchange_add_samples(item, exchange, &call->samples);
    call_reply_found(call, item);
}

static void get_exchange(struct call *call)
{
    const struct exchange *exchange = exchange_of_path(call);
    if (exchange && exchange->delays)
        delayed_counts_refresh(call, reply_with_exchange);
    else
        reply_with_exchange(call);
}

static struct outcome declare(struct api_session *api_session)
{
    const struct call *call = api_session->call;
    struct exchange_definition definition = {.name = exchange_name_in_path(call, 1)};
    TRY(member_short_string(call->body, "type", &definition.type));
    TRY(member_flag(call->body, "durable", &definition.durable));
    TRY(member_flag(call->body, "auto_delete", &definition.auto_delete));
    TRY(member_flag(call->body, "internal", &definition.internal));
    TRY(member_table(call->broker, call->body, "arguments", &api_session->arguments));
    definition.arguments = buffer_bytes(&api_session->arguments);
    if (!json_object_get(call->body, "type"))
        definition.type = BYTES("direct");
    api_session->status = exchange_of_path(call) ? HTTP_NOCONTENT : HTTP_CREATED;
    return topology_declare_exchange(api_session->session, definition, false);
}

static void put_exchange(struct call *call)
{
    api_session_run(call, declare);
}

static struct outcome remove_exchange(struct api_session *api_session)
{
    const struct exchange *exchange = exchange_of_path(api_session->call);
    if (exchange && exchange->has_delayed && call_has_condition(api_session->call, "if-vacant"))
        return refuse(REPLY_PRECONDITION_FAILED, RESOURCE " has delayed messages",
                      PRINT_EXCHANGE(exchange));
    return topology_delete_exchange(api_session->session,
                                    exchange_name_in_path(api_session->call, 1),
                                    call_has_condition(api_session->call, "if-unused"));
}

static void on_delayed_sought(void *context, json_t *is_found, const char *failure)
{
    struct call *call = context;
    if (failure || !call_vhost(call)) {
        call_refuse(call, HTTP_SERVUNAVAIL, failure ? failure : "the vhost has moved");
        return;
    }
    struct exchange *exchange = exchange_of_path(call);
    if (exchange)
        exchange->has_delayed |= json_is_true(is_found);
    api_session_run(call, remove_exchange);
}

/* Only the database knows what was delayed before the vhost was loaded, or by SQL. */
static void delete_exchange(struct call *call)
{
    const struct exchange *exchange = exchange_of_path(call);
    if (!exchange) {
        call_not_found(call);
    } else if (exchange->delays && call_has_condition(call, "if-vacant")) {
        json_t *names = json_pack("{s:s, s:o}", "vhost", call->values[0], "name",
                                  json_base64(exchange->target.name));
        store_query(call->broker, "holds_delayed", names, on_delayed_sought, call);
        json_decref(names);
    } else {
        api_session_run(call, remove_exchange);
    }
}

const struct api_route exchange_routes[] = {
    {EVHTTP_REQ_GET, "/api/exchanges", TAG_MANAGEMENT, list_exchanges},
    {EVHTTP_REQ_GET, "/api/exchanges/{vhost}", TAG_MANAGEMENT, list_exchanges},
    {EVHTTP_REQ_GET, "/api/exchanges/{vhost}/{name}", TAG_MANAGEMENT, get_exchange},
    {EVHTTP_REQ_PUT, "/api/exchanges/{vhost}/*", TAG_MANAGEMENT, put_exchange},
    {EVHTTP_REQ_DELETE, "/api/exchanges/{vhost}/{name}", TAG_MANAGEMENT, delete_exchange},
    {0},
};
