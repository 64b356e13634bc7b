#include "broker/session/firehose.h"

#include "broker/outbox_messages.h"

/* A copy is never traced in its turn, even after it has been a dead letter. */
static bool is_wanted(const struct session *session, const struct message *message)
{
    struct field field;
    return map_count(&session->client->vhost->firehose.exchange->bindings) &&
           !table_find(message_envelope(message).notes, NOTE_TRACE, &field);
}

static void add_properties(struct buffer *headers, const struct properties *properties)
{
    size_t start = table_begin_nested(headers, "properties", 'F');
    for (enum property property = 0; property < PROPERTY_COUNT; property++) {
        const char *name = property_names[property];
        struct bytes value = properties_get(properties, property);
        if (!properties_have(properties, property))
            continue;
        if (property == PROPERTY_HEADERS) {
            table_add(headers, bytes_of_text(name), (struct field){'F', value});
        } else if (property == PROPERTY_TIMESTAMP) {
            uint64_t seconds = read_u64(value.data);
            table_add_integer(headers, name, seconds > INT32_MAX ? 'l' : 'I', (int64_t)seconds);
        } else if (property == PROPERTY_DELIVERY_MODE || property == PROPERTY_PRIORITY) {
            table_add_integer(headers, name, 'I', value.data[0]);
        } else {
            table_add_string(headers, name, value);
        }
    }
    buffer_end_length(headers, start);
}

static void add_message(struct buffer *headers, const struct message *message)
{
    struct envelope envelope = message_envelope(message);
    struct properties properties;
    properties_parse(envelope.properties, &properties);
    table_add_string(headers, "exchange_name", envelope.exchange);
    struct routing_keys keys = routing_of(&envelope, &properties).keys;
    size_t start = table_begin_nested(headers, "routing_keys", 'A');
    for (struct bytes key; routing_keys_next(&keys, &key);)
        array_add(headers, (struct field){'S', key});
    buffer_end_length(headers, start);
    add_properties(headers, &properties);
}

static void add_session(struct buffer *headers, const struct session *session)
{
    char *connection = client_name(session->client);
    table_add_string(headers, "node", bytes_of_text(session->broker->node_name));
    table_add_string(headers, "vhost", session->client->vhost->name);
    table_add_string(headers, "connection", bytes_of_text(connection));
    table_add_integer(headers, "channel", 'I', session->number);
    table_add_string(headers, "user", session_user_name(session));
    free(connection);
}

/* Adds to `headers`, and frees them. A key that would be too long loses the end of `name`. */
static void trace(const struct session *session, const struct message *message, struct bytes prefix,
                  struct bytes name, struct buffer *headers)
{
    struct outbox *firehose = &session->client->vhost->firehose;
    uint8_t key[UINT8_MAX];
    name.size = name.size < sizeof key - prefix.size ? name.size : sizeof key - prefix.size;
    bytes_put(bytes_put(key, prefix), name);
    add_message(headers, message);
    add_session(headers, session);
    struct properties properties = {0};
    properties_set(&properties, PROPERTY_HEADERS, buffer_bytes(headers));
    struct buffer notes = {0};
    table_add_boolean(&notes, NOTE_TRACE, true);
    struct envelope envelope = {firehose->exchange->target.name,
                                bytes_at(key, prefix.size + name.size), buffer_bytes(&notes),
                                NO_BYTES};
    outbox_add(firehose, envelope, &properties, message_body(message));
    buffer_free(&notes);
    buffer_free(headers);
}

struct message *firehose_recognize(const struct session *session, struct message *message)
{
    struct envelope envelope = message_envelope(message);
    struct properties properties;
    properties_parse(envelope.properties, &properties);
    struct bytes headers = properties_get(&properties, PROPERTY_HEADERS);
    struct field field;
    if (!session->client->is_in_process || !table_find(headers, "exchange_name", &field) ||
        !table_find(headers, "routing_keys", &field) || !table_find(headers, "properties", &field))
        return message_retain(message);
    struct buffer notes = {0};
    buffer_add(&notes, envelope.notes);
    table_add_boolean(&notes, NOTE_TRACE, true);
    envelope.notes = buffer_bytes(&notes);
    struct message *marked = message_rewrap(message, envelope, &properties);
    buffer_free(&notes);
    return marked;
}

void firehose_publish(const struct session *session, const struct message *message,
                      const struct route *route)
{
    if (!is_wanted(session, message))
        return;
    struct buffer headers = {0};
    size_t start = table_begin_nested(&headers, "routed_queues", 'A');
    for (size_t i = 0; i < route->count; i++)
        array_add(&headers, (struct field){'S', route->queues[i]->target.name});
    buffer_end_length(&headers, start);
    trace(session, message, BYTES("publish."), message_envelope(message).exchange, &headers);
}

void firehose_deliver(const struct session *session, const struct message *message,
                      const struct queue *queue, bool redelivered)
{
    if (!is_wanted(session, message))
        return;
    struct buffer headers = {0};
    table_add_integer(&headers, "redelivered", 'I', redelivered);
    trace(session, message, BYTES("deliver."), queue->target.name, &headers);
}
