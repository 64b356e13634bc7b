#include "admin/api/messages.h"

#include "admin/calls/api_session.h"
#include "admin/calls/resources.h"
#include "admin/views/message_json.h"
#include "amqp/headers.h"
#include "broker/session/confirm.h"
#include "broker/session/delivery.h"
#include "broker/transfer/ack.h"
#include "broker/transfer/get.h"
#include "broker/transfer/publish.h"

/* A reply of messages ends once it has this share of the memory limit. */
enum { REPLY_SHARE = 64, ITEM_WEIGHT = 2048, PROPERTIES_GROWTH = 16 };

static struct outcome read_payload(const struct call *call, struct buffer *payload)
{
    const json_t *text = json_object_get(call->body, "payload");
    struct bytes encoding = json_bytes(call->body, "payload_encoding");
    if (!json_is_string(text))
        return BAD_REQUEST("payload must be a string");
    if (bytes_are(encoding, "string"))
        buffer_add(payload, json_text(text));
    else if (!bytes_are(encoding, "base64"))
        return BAD_REQUEST("payload_encoding must be string or base64");
    else if (!buffer_add_from_base64(payload, json_text(text)))
        return BAD_REQUEST("payload is not base64");
    if (payload->size > call->broker->limits.message_size)
        return BAD_REQUEST("message size %zu is larger than configured max size %zu", payload->size,
                           call->broker->limits.message_size);
    return DONE;
}

static struct outcome read_message(const struct call *call, struct buffer *properties,
                                   struct buffer *payload, struct message **message)
{
    struct envelope envelope = {.exchange = exchange_name_in_path(call, 1), .notes = NO_BYTES};
    TRY(members_require(call->body, (const char *const[]){"routing_key", "properties", "payload",
                                                          "payload_encoding", NULL}));
    TRY(member_short_string(call->body, "routing_key", &envelope.routing_key));
    TRY(properties_from_json(call->broker, json_object_get(call->body, "properties"), properties));
    TRY(read_payload(call, payload));
    envelope.properties = buffer_bytes(properties);
    *message = message_create(&call->broker->meter, &envelope, payload->size);
    bytes_put(message_body_space(*message), buffer_bytes(payload));
    return DONE;
}

static struct outcome publish_message(struct api_session *api_session)
{
    if (!api_session->message) {
        struct buffer properties = {0};
        struct buffer payload = {0};
        struct outcome outcome =
            read_message(api_session->call, &properties, &payload, &api_session->message);
        buffer_free(&properties);
        buffer_free(&payload);
        TRY(outcome);
        api_session->status = HTTP_OK;
        api_session->body = json_pack("{s:b}", "routed", true);
    }
    TRY(confirms_enable(api_session->session));
    return publish(api_session->session, api_session->message,
                   (struct publish_flags){.mandatory = true});
}

static void post_publish(struct call *call)
{
    api_session_run(call, publish_message);
}

struct get_request {
    int64_t count;
    int64_t truncate;
    bool wants_base64;
    enum settlement settlement;
};

static struct outcome read_get_request(const json_t *body, struct get_request *request)
{
    *request = (struct get_request){.truncate = INT64_MAX};
    TRY(members_require(body, (const char *const[]){"ackmode", "count", "encoding", NULL}));
    TRY(member_integer(body, "count", INT64_MAX, &request->count));
    TRY(member_integer(body, "truncate", INT64_MAX, &request->truncate));
    request->wants_base64 = bytes_are(json_bytes(body, "encoding"), "base64");
    if (!request->wants_base64 && !bytes_are(json_bytes(body, "encoding"), "auto"))
        return BAD_REQUEST("encoding must be auto or base64");
    struct bytes mode = json_bytes(body, "ackmode");
    if (bytes_are(mode, "ack_requeue_true") || bytes_are(mode, "reject_requeue_true"))
        request->settlement = SETTLE_REQUEUE;
    else if (bytes_are(mode, "ack_requeue_false"))
        request->settlement = SETTLE_ACK;
    else if (bytes_are(mode, "reject_requeue_false"))
        request->settlement = SETTLE_REJECT;
    else
        return BAD_REQUEST("ackmode must be ack_requeue_true, ack_requeue_false, "
                           "reject_requeue_true or reject_requeue_false");
    return DONE;
}

static struct bytes truncated(struct bytes payload, const struct get_request *request)
{
    if ((int64_t)payload.size <= request->truncate)
        return payload;
    return request->wants_base64 || !bytes_are_utf8(payload)
               ? bytes_at(payload.data, (size_t)request->truncate)
               : bytes_cut_between_characters(payload, (size_t)request->truncate);
}

static void add_delivery(struct api_session *api_session, const struct get_request *request)
{
    const struct delivery *delivery = &api_session->delivery;
    struct envelope envelope = message_envelope(delivery->message);
    struct bytes payload = message_body(delivery->message);
    struct buffer space = {0};
    json_t *item = json_pack(
        "{s:I, s:b, s:o, s:o, s:I, s:o}", "payload_bytes", (json_int_t)payload.size, "redelivered",
        delivery->redelivered, "exchange", json_from_bytes(envelope.exchange), "routing_key",
        json_from_bytes(envelope.routing_key), "message_count", (json_int_t)delivery->remaining,
        "properties", json_from_properties(properties_to_deliver(delivery, false, &space)));
    buffer_free(&space);
    payload = truncated(payload, request);
    json_set_payload(item, payload, request->wants_base64);
    json_array_append_new(api_session->body, item);
    api_session->body_weight +=
        ITEM_WEIGHT + payload.size + PROPERTIES_GROWTH * envelope.properties.size;
    message_release(delivery->message);
}

/* Nothing is settled before all are in hand, so a failure on the way puts them back. */
static struct outcome get_messages(struct api_session *api_session)
{
    struct session *session = api_session->session;
    struct get_request request;
    struct queue *queue;
    TRY(read_get_request(api_session->call->body, &request));
    TRY(topology_find_queue(session, queue_name_in_path(api_session->call, 1), &queue));
    api_session->status = HTTP_OK;
    if (!api_session->body)
        api_session->body = json_array();
    while ((int64_t)json_array_size(api_session->body) < request.count &&
           api_session->body_weight < session->broker->limits.memory / REPLY_SHARE) {
        bool found;
        TRY(delivery_get(session, queue, false, &found));
        if (!found) {
            TRY(topology_await_incoming(session, queue));
            break;
        }
        add_delivery(api_session, &request);
    }
    return deliveries_settle(session, 0, true, request.settlement);
}

static void post_get(struct call *call)
{
    api_session_run(call, get_messages);
}

const struct api_route message_routes[] = {
    {EVHTTP_REQ_POST, "/api/exchanges/{vhost}/{name}/publish", TAG_MANAGEMENT, post_publish},
    {EVHTTP_REQ_POST, "/api/queues/{vhost}/{name}/get", TAG_MANAGEMENT, post_get},
    {0},
};
