#include "store/event.h"

#include <stdio.h>

#define TEXT_MARKER BYTES("pgque-amqp/1/text:")
#define BASE64_MARKER BYTES("pgque-amqp/1/base64:")

/* No configurable limit on nesting is higher, so whatever a client could publish passes. */
enum { STORED_TABLE_DEPTH = 512 };

static struct bytes type_of(const struct message *message)
{
    struct properties properties;
    properties_parse(message_properties(message), &properties);
    struct bytes type = properties_have(&properties, PROPERTY_TYPE)
                            ? properties.values[PROPERTY_TYPE]
                            : message_envelope(message).routing_key;
    return bytes_are_text(type) ? type : BYTES("default");
}

static void add_base64(struct array *array, struct bytes prefix, struct bytes value)
{
    size_t start = array_begin_item(array);
    buffer_add(&array->encoded, prefix);
    buffer_add_base64(&array->encoded, value);
    buffer_end_length(&array->encoded, start);
}

static void add_number(struct array *array, uint32_t index, uint32_t number)
{
    char digits[16];
    snprintf(digits, sizeof digits, "%u", number);
    array_pad(array, index);
    array_add_text(array, bytes_of_text(digits));
}

void event_columns_add(struct event_columns *columns, const struct message *message)
{
    uint32_t index = columns->types.count;
    struct bytes body = message_body(message);
    bool is_text = bytes_are_text(body);
    array_add_text(&columns->types, type_of(message));
    if (is_text) {
        array_add_text(&columns->bodies, body);
    } else {
        add_base64(&columns->bodies, NO_BYTES, body);
        add_number(&columns->sizes, index, message->body_size);
    }
    add_base64(&columns->envelopes, is_text ? TEXT_MARKER : BASE64_MARKER,
               message_packed_envelope(message));
    if (message->priority)
        add_number(&columns->priorities, index, message->priority);
}

void parameter_event_columns(struct parameters *parameters, struct event_columns *columns)
{
    parameter_texts(parameters, &columns->types);
    parameter_texts(parameters, &columns->bodies);
    parameter_texts(parameters, &columns->envelopes);
    parameter_texts(parameters, &columns->priorities);
    parameter_texts(parameters, &columns->sizes);
}

static struct message *make_message(struct meter *meter, const struct envelope *envelope,
                                    struct bytes body)
{
    struct message *message = message_create(meter, envelope, body.size);
    bytes_put(message_body_space(message), body);
    return message;
}

struct message *message_from_stored(struct meter *meter, struct bytes packed, struct bytes body)
{
    struct envelope envelope;
    struct properties properties;
    bool is_valid =
        envelope_unpack(packed, &envelope) && properties_parse(envelope.properties, &properties) &&
        table_check(envelope.notes, STORED_TABLE_DEPTH) == TABLE_VALID &&
        table_check(properties_get(&properties, PROPERTY_HEADERS), STORED_TABLE_DEPTH) ==
            TABLE_VALID;
    return is_valid ? make_message(meter, &envelope, body) : NULL;
}

/* Anyone who may send to the queue can write these columns, so nothing in them is trusted. */
static struct message *decode_own(struct meter *meter, struct bytes body, struct bytes column)
{
    bool is_text = bytes_start_with(column, TEXT_MARKER);
    if (!is_text && !bytes_start_with(column, BASE64_MARKER))
        return NULL;
    struct buffer packed = {0};
    struct buffer decoded = {0};
    struct message *message = NULL;
    if (buffer_add_from_base64(&packed,
                               bytes_after(column, (is_text ? TEXT_MARKER : BASE64_MARKER).size)) &&
        (is_text || buffer_add_from_base64(&decoded, body)))
        message = message_from_stored(meter, buffer_bytes(&packed),
                                      is_text ? body : buffer_bytes(&decoded));
    buffer_free(&packed);
    buffer_free(&decoded);
    return message;
}

static struct message *decode_foreign(struct meter *meter, struct bytes type, struct bytes body,
                                      struct bytes queue_name)
{
    struct properties properties = {0};
    properties_set(&properties, PROPERTY_DELIVERY_MODE, BYTES("\2"));
    if (type.size > UINT8_MAX)
        for (type.size = UINT8_MAX; (type.data[type.size] & 0xC0) == 0x80;)
            type.size--;
    if (type.size)
        properties_set(&properties, PROPERTY_TYPE, type);
    struct buffer encoded = {0};
    properties_encode(&properties, &encoded);
    struct envelope envelope = {NO_BYTES, queue_name, NO_BYTES, buffer_bytes(&encoded)};
    struct message *message = make_message(meter, &envelope, body);
    buffer_free(&encoded);
    return message;
}

struct stored_message event_read(struct row row, struct meter *meter, struct bytes queue_name)
{
    struct stored_message stored = {0};
    stored.event.txid = row_integer(&row);
    stored.event.id = row_integer(&row);
    stored.enqueued_at = row_time(&row);
    struct bytes type = row_bytes(&row);
    struct bytes body = row_bytes(&row);
    stored.message = decode_own(meter, body, row_bytes(&row));
    int64_t retries = row_integer(&row);
    stored.deliveries = retries > 0 ? (uint32_t)retries : 0;
    if (!stored.message)
        stored.message = decode_foreign(meter, type, body, queue_name);
    return stored;
}

size_t event_size(struct row row)
{
    row.column += 3;
    size_t size = row_bytes(&row).size;
    size += row_bytes(&row).size;
    return size + row_bytes(&row).size;
}
