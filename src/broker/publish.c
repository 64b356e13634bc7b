#include "broker/publish.h"

#include <ctype.h>
#include <inttypes.h>

#include "broker/confirm.h"
#include "broker/flow.h"
#include "broker/journal.h"
#include "broker/vhost.h"

#define INVALID_EXPIRATION "invalid expiration '%.*s': "

static struct outcome check_expiration(struct bytes text)
{
    size_t length = text.size && (text.data[0] == '-' || text.data[0] == '+');
    while (length < text.size && isdigit(text.data[length]))
        length++;
    int64_t ttl;
    if (!bytes_to_integer(bytes_at(text.data, length), &ttl))
        return refuse(REPLY_PRECONDITION_FAILED, INVALID_EXPIRATION "no_integer",
                      PRINT_BYTES(text));
    if (length < text.size)
        return refuse(REPLY_PRECONDITION_FAILED, INVALID_EXPIRATION "{leftover_string,\"%.*s\"}",
                      PRINT_BYTES(text), PRINT_BYTES(bytes_after(text, length)));
    if (ttl < 0 || ttl > MAX_TTL)
        return refuse(REPLY_PRECONDITION_FAILED, INVALID_EXPIRATION "{%s,%" PRId64 "}",
                      PRINT_BYTES(text), ttl < 0 ? "value_negative" : "value_too_large", ttl);
    return DONE;
}

static struct outcome check_copy_header(struct bytes headers, const char *name)
{
    struct field field;
    if (!table_find(headers, name, &field) || field.tag == 'A')
        return DONE;
    return refuse(REPLY_PRECONDITION_FAILED,
                  "invalid message: {unacceptable_type_in_header,\"%s\",%s}", name,
                  field_type_name(field));
}

static struct outcome check_properties(const struct client *client,
                                       const struct properties *properties)
{
    struct bytes user_id = properties_get(properties, PROPERTY_USER_ID);
    if (properties_have(properties, PROPERTY_USER_ID) && !bytes_equal(user_id, client->user_name))
        return refuse(REPLY_PRECONDITION_FAILED,
                      "user_id property set to '%.*s' but authenticated user was '%.*s'",
                      PRINT_BYTES(user_id), PRINT_BYTES(client->user_name));
    if (properties_have(properties, PROPERTY_EXPIRATION))
        TRY(check_expiration(properties->values[PROPERTY_EXPIRATION]));
    if (!properties_have(properties, PROPERTY_HEADERS))
        return DONE;
    TRY(check_copy_header(properties->values[PROPERTY_HEADERS], "CC"));
    return check_copy_header(properties->values[PROPERTY_HEADERS], "BCC");
}

static struct outcome find_exchange(const struct vhost *vhost, struct bytes name,
                                    struct exchange **exchange)
{
    *exchange = vhost_find_exchange(vhost, name);
    if (!*exchange)
        return not_found("exchange", name, vhost);
    if ((*exchange)->internal)
        return refuse(REPLY_ACCESS_REFUSED, "cannot publish to internal " RESOURCE,
                      PRINT_EXCHANGE(*exchange));
    return DONE;
}

/* The message as consumers will see it: a new reference. */
static struct message *prepare(struct message *message, const struct properties *original)
{
    struct field blind_keys;
    struct bytes headers = properties_get(original, PROPERTY_HEADERS);
    if (!headers.size || !table_find(headers, "BCC", &blind_keys))
        return message_retain(message);

    struct buffer visible = {0};
    struct buffer encoded = {0};
    struct properties properties = *original;
    table_add_except(&visible, headers, (const char *const[]){"BCC", NULL});
    properties_set(&properties, PROPERTY_HEADERS, buffer_bytes(&visible));
    properties_encode(&properties, &encoded);
    struct envelope envelope = message_envelope(message);
    envelope.blind_keys = blind_keys.value;
    envelope.properties = buffer_bytes(&encoded);
    struct message *prepared = message_rewrap(message, &envelope);
    buffer_free(&visible);
    buffer_free(&encoded);
    return prepared;
}

/* Holds the publisher back, and tells it why if that is more than the pace of the store. */
static struct outcome check_room(struct session *session, const struct queue *queue,
                                 const struct message *message)
{
    struct broker *broker = session->broker;
    if (queue->is_stored && broker->store_stalled) {
        client_block(session->client, BLOCKED_BY_STORE);
        return NOT_YET;
    }
    /* An empty queue with a consumer takes no memory for long, and may carry the replies that
     * let a full one drain. */
    bool passes_through =
        queue->consumer_count && queue->ready.count == 0 && queue->unacked.count == 0;
    if (!queue->is_stored && memory_is_full(&broker->meter) && !passes_through) {
        broker->memory_alarm = true;
        client_block(session->client, BLOCKED_BY_MEMORY);
        return NOT_YET;
    }
    if (queue->is_stored && !journal_has_room(broker, session))
        return NOT_YET;
    return queue_admits(queue, message) == UNDECIDED ? NOT_YET : DONE;
}

/* Gives the message to the route's queues in memory, and leaves in the route the stored queues
 * that admit it. Returns false if any queue refused it. */
static bool offer(struct route *route, struct message *message)
{
    bool accepted = true;
    size_t stored = 0;
    for (size_t i = 0; i < route->count; i++) {
        struct queue *queue = route->queues[i];
        if (queue_admits(queue, message) != ADMITTED)
            accepted = false;
        else if (queue->is_stored)
            route->queues[stored++] = queue;
        else
            queue_enqueue(queue, message);
    }
    route->count = stored;
    return accepted;
}

static struct outcome dispatch(struct session *session, struct exchange *exchange,
                               struct message *message, const struct properties *properties,
                               bool mandatory)
{
    struct route *route = &session->broker->route;
    struct envelope envelope = message_envelope(message);
    struct routing routing = routing_of(&envelope, properties);
    route_find(route, exchange, &routing);
    for (size_t i = 0; i < route->count; i++)
        TRY(check_room(session, route->queues[i], message));

    if (route->count == 0 && mandatory)
        session->client->events->give_back(session, message);
    uint64_t tag = session->confirms.enabled ? ++session->confirms.last_tag : 0;
    bool accepted = offer(route, message);
    bool confirms_later = tag && accepted && route->count;
    if (route->count) {
        struct change *change = change_to_append(message, route->queues, route->count);
        change->confirm_tag = confirms_later ? tag : 0;
        journal_submit(session->broker, change, session);
    }
    if (confirms_later)
        session->confirms.in_store++;
    else if (tag)
        confirm_now(session, tag, accepted);
    return DONE;
}

struct outcome publish(struct session *session, struct message *message, struct publish_flags flags)
{
    if (flags.immediate)
        return refuse(REPLY_NOT_IMPLEMENTED, "immediate=true");
    struct exchange *exchange;
    TRY(find_exchange(session->client->vhost, message_envelope(message).exchange, &exchange));
    struct properties properties;
    properties_parse(message_properties(message), &properties);
    TRY(check_properties(session->client, &properties));

    struct message *prepared = prepare(message, &properties);
    struct outcome outcome = dispatch(session, exchange, prepared, &properties, flags.mandatory);
    message_release(prepared);
    return outcome;
}
