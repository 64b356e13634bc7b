#include "store/pgque/event.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/memory.h"

#define TEXT_MARKER BYTES("pgque-amqp/1/text:")
#define BASE64_MARKER BYTES("pgque-amqp/1/base64:")

/* No configurable limit on nesting is higher, so whatever a client could publish passes. */
enum { STORED_TABLE_DEPTH = 512 };

/* Properties travel in one frame, of at most 128 KiB. The server may lengthen `reply_to` and
 * `x-delay`. Larger ones are read back only with NOTE_DEAD. */
enum { MOST_PROPERTY_BYTES = 129 << 10 };

static struct bytes type_of(const struct message *message)
{
    struct properties properties;
    properties_parse(message_properties(message), &properties);
    struct bytes type = properties_have(&properties, PROPERTY_TYPE)
                            ? properties.values[PROPERTY_TYPE]
                            : message_envelope(message).routing_key;
    return bytes_are_text(type) ? type : BYTES("default");
}

static bool has_possible_size(struct bytes packed)
{
    struct envelope envelope;
    struct field field;
    return envelope_unpack(packed, &envelope) &&
           (envelope.properties.size <= MOST_PROPERTY_BYTES ||
            (table_check(envelope.notes, STORED_TABLE_DEPTH) == TABLE_VALID &&
             table_find(envelope.notes, NOTE_DEAD, &field)));
}

/* The note makes the size a possible one, and is false so that no `x-death` is trusted by it. */
static void add_large_envelope(struct buffer *buffer, const struct message *message)
{
    struct envelope envelope = message_envelope(message);
    struct buffer packed = {0};
    buffer_add(&packed, message_route(message));
    size_t notes = buffer_begin_length(&packed);
    buffer_add(&packed, envelope.notes);
    table_add_boolean(&packed, NOTE_DEAD, false);
    buffer_end_length(&packed, notes);
    buffer_add(&packed, envelope.properties);
    buffer_add_base64(buffer, buffer_bytes(&packed));
    buffer_free(&packed);
}

static void add_envelope(struct buffer *buffer, const struct message *message, bool is_text)
{
    struct bytes packed = message_packed_envelope(message);
    buffer_add(buffer, is_text ? TEXT_MARKER : BASE64_MARKER);
    if (packed.size <= MOST_PROPERTY_BYTES || has_possible_size(packed))
        buffer_add_base64(buffer, packed);
    else
        add_large_envelope(buffer, message);
}

enum { RANK_SIZE = 48 };

/* What decides a message's place among others: its priority, or in a stream the offset and time
 * that it was copied with, for _add_chunks. Returns the length of the text, which is 0 for none. */
static size_t format_rank(const struct message *message, char text[RANK_SIZE])
{
    struct bytes notes = message_notes(message);
    struct field field;
    int64_t offset, time;
    if (notes.size && table_find(notes, NOTE_OFFSET, &field) && field_to_integer(field, &offset) &&
        table_find(notes, NOTE_TIME, &field) && field_to_integer(field, &time))
        return (size_t)snprintf(text, RANK_SIZE, "%" PRId64 "@%" PRId64, offset, time);
    return message->priority ? (size_t)snprintf(text, RANK_SIZE, "%u", message->priority) : 0;
}

/* Returns whether the body is still to be put into base64. */
static bool add_columns(struct parameters *parameters, const struct message *message,
                        const char *mark, bool encodes_body)
{
    struct bytes body = message_body(message);
    bool is_text = bytes_are_text(body);
    parameter_bytes(parameters, type_of(message));
    if (is_text || !encodes_body) {
        parameter_bytes(parameters, body);
    } else {
        struct buffer encoded = {0};
        buffer_add_base64(&encoded, body);
        parameter_owned(parameters, encoded.data, encoded.size);
    }
    struct buffer envelope = {0};
    add_envelope(&envelope, message, is_text);
    parameter_owned(parameters, envelope.data, envelope.size);
    char rank[RANK_SIZE];
    size_t length = format_rank(message, rank);
    parameter_owned(parameters, length ? format_text("%s", rank) : NULL, length);
    parameter_owned_text(parameters, is_text || !body.size ? NULL : format_text("%zu", body.size));
    if (mark)
        parameter_bytes(parameters, bytes_of_text(mark));
    else
        parameter_owned(parameters, NULL, 0);
    return !is_text && !encodes_body;
}

void parameter_event(struct parameters *parameters, const struct message *message, const char *mark)
{
    add_columns(parameters, message, mark, true);
}

bool parameter_unencoded_event(struct parameters *parameters, const struct message *message,
                               const char *mark)
{
    return add_columns(parameters, message, mark, false);
}

enum { TYPES, BODIES, ENVELOPES, RANKS, SIZES, MARKS, COLUMNS };

static void add_number(struct array *array, uint32_t index, uint32_t number)
{
    char digits[16];
    snprintf(digits, sizeof digits, "%u", number);
    array_pad(array, index);
    array_add_text(array, bytes_of_text(digits));
}

static void add_event(struct array *columns, const struct message *message)
{
    uint32_t index = columns[TYPES].count;
    struct bytes body = message_body(message);
    bool is_text = bytes_are_text(body);
    array_add_text(&columns[TYPES], type_of(message));
    if (is_text) {
        array_add_text(&columns[BODIES], body);
    } else {
        size_t start = array_begin_item(&columns[BODIES]);
        buffer_add_base64(&columns[BODIES].encoded, body);
        buffer_end_length(&columns[BODIES].encoded, start);
        add_number(&columns[SIZES], index, message->body_size);
    }
    size_t start = array_begin_item(&columns[ENVELOPES]);
    add_envelope(&columns[ENVELOPES].encoded, message, is_text);
    buffer_end_length(&columns[ENVELOPES].encoded, start);
    char rank[RANK_SIZE];
    size_t length = format_rank(message, rank);
    if (length) {
        array_pad(&columns[RANKS], index);
        array_add_text(&columns[RANKS], bytes_at(rank, length));
    }
}

void parameter_events(struct parameters *parameters, struct message *const *messages, size_t count,
                      const char *mark)
{
    struct array columns[COLUMNS] = {0};
    for (size_t i = 0; i < count; i++)
        add_event(columns, messages[i]);
    if (mark)
        array_add_text(&columns[MARKS], bytes_of_text(mark));
    for (size_t i = 0; i < COLUMNS; i++)
        parameter_texts(parameters, &columns[i]);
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
        has_possible_size(buffer_bytes(&packed)) &&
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
    type = bytes_cut_between_characters(type, UINT8_MAX);
    if (type.size)
        properties_set(&properties, PROPERTY_TYPE, type);
    struct buffer encoded = {0};
    properties_encode(&properties, &encoded);
    struct envelope envelope = {NO_BYTES, queue_name, NO_BYTES, buffer_bytes(&encoded)};
    struct message *message = make_message(meter, &envelope, body);
    buffer_free(&encoded);
    return message;
}

struct message *event_decode(struct meter *meter, struct bytes type, struct bytes body,
                             struct bytes envelope, struct bytes queue_name)
{
    struct message *message = decode_own(meter, body, envelope);
    return message ? message : decode_foreign(meter, type, body, queue_name);
}

struct stored_message event_read(struct row row, struct meter *meter,
                                 const struct database_clock *clock, struct bytes queue_name)
{
    struct stored_message stored = {0};
    stored.event.txid = row_integer(&row);
    stored.event.id = row_integer(&row);
    stored.enqueued_at = event_time_from_stored(clock, row_time(&row), stored.event.txid);
    struct bytes type = row_bytes(&row);
    struct bytes body = row_bytes(&row);
    stored.message = event_decode(meter, type, body, row_bytes(&row), queue_name);
    int64_t retries = row_integer(&row);
    stored.deliveries = retries > 0 ? (uint32_t)retries : 0;
    return stored;
}

struct stored_message event_read_in(const struct stored_queue *stored, struct row row)
{
    const struct database_clock *clock = &stored->context->database_clock;
    struct stored_message message =
        event_read(row, stored->context->meter, clock, stored->options.name);
    row.column += 2; /* the key */
    int64_t time = event_time_to_steady(clock, row_time(&row), message.event.txid);
    message.queue_ttl = ttl_history_at(&stored->ttls, time);
    return message;
}

size_t event_size(struct row row)
{
    row.column += 3;
    size_t size = row_bytes(&row).size;
    size += row_bytes(&row).size;
    return size + row_bytes(&row).size;
}
