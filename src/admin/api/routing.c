#include "admin/api/routing.h"

#include "admin/calls/resources.h"
#include "admin/views/message_json.h"
#include "admin/views/route_json.h"
#include "broker/transfer/publish.h"

/* No exchange type reads the body, so the message has none. */
static struct outcome read_message(const struct call *call, struct buffer *properties,
                                   struct message **prepared)
{
    struct envelope envelope = {.exchange = exchange_name_in_path(call, 1), .notes = NO_BYTES};
    const json_t *given = json_object_get(call->body, "properties");
    TRY(member_short_string(call->body, "routing_key", &envelope.routing_key));
    if (given)
        TRY(properties_from_json(call->broker, given, properties));
    else
        properties_encode(&(struct properties){0}, properties);
    envelope.properties = buffer_bytes(properties);
    struct message *message = message_create(&call->broker->meter, &envelope, 0);
    struct outcome outcome = publish_prepare(message, prepared);
    message_release(message);
    return outcome;
}

static void post_route(struct call *call)
{
    struct exchange *exchange = exchange_of_path(call);
    if (!exchange) {
        call_not_found(call);
        return;
    }
    struct buffer properties = {0};
    struct message *message = NULL;
    struct outcome outcome = read_message(call, &properties, &message);
    if (outcome.code) {
        call_refuse(call, HTTP_BADREQUEST, outcome_cause(outcome));
    } else {
        call_reply(call, HTTP_OK, json_from_route(exchange, message));
        message_release(message);
    }
    free(outcome.text);
    buffer_free(&properties);
}

const struct api_route routing_routes[] = {
    {EVHTTP_REQ_POST, "/api/pgque/exchanges/{vhost}/{name}/route", TAG_MANAGEMENT, post_route},
    {0},
};
