#include "codec/origin.h"

#define QUERY_HEADER "x-pgque-position"

/* The year 10000. */
#define MOST_TIME INT64_C(253402300800)

static void encode_with_headers(struct properties properties, struct buffer *headers,
                                struct buffer *out)
{
    properties_set(&properties, PROPERTY_HEADERS, buffer_bytes(headers));
    properties_encode(&properties, out);
    buffer_free(headers);
}

void origin_wrap(const struct origin *origin, const struct properties *properties,
                 struct buffer *out)
{
    struct bytes own = properties_get(properties, PROPERTY_HEADERS);
    struct buffer headers = {0};
    size_t start = table_begin_nested(&headers, ORIGIN_HEADER, 'F');
    table_add_string(&headers, "exchange", origin->exchange);
    table_add_string(&headers, "routing-key", origin->routing_key);
    if (properties_have(properties, PROPERTY_HEADERS) && !own.size)
        table_add_boolean(&headers, "empty-headers", true);
    if (origin->offset != NO_OFFSET)
        table_add_integer(&headers, "offset", 'l', origin->offset);
    if (origin->time)
        table_add_integer(&headers, "time", 'l', origin->time);
    buffer_end_length(&headers, start);
    buffer_add(&headers, own);
    encode_with_headers(*properties, &headers, out);
}

static bool read_name(struct bytes table, const char *key, struct bytes *name)
{
    struct field field;
    if (!table_find(table, key, &field) || !field_is_string(field))
        return false;
    *name = field.value;
    return name->size <= UINT8_MAX;
}

/* Leaves `number` alone if the table lacks it. */
static bool read_number(struct bytes table, const char *key, int64_t most, int64_t *number)
{
    struct field field;
    return !table_find(table, key, &field) ||
           (field_to_integer(field, number) && *number >= 0 && *number <= most);
}

/* Only the first of that name goes: a later one is the message's own. */
static bool take_header(struct bytes headers, struct field *field, struct buffer *others)
{
    struct bytes rest = headers;
    struct bytes name;
    for (size_t before = 0; table_next(&rest, &name, field); before = headers.size - rest.size) {
        if (bytes_are(name, ORIGIN_HEADER)) {
            buffer_add(others, bytes_at(headers.data, before));
            buffer_add(others, rest);
            return true;
        }
    }
    return false;
}

bool origin_unwrap(struct properties *properties, struct origin *origin, struct buffer *space)
{
    struct field field;
    if (!take_header(properties_get(properties, PROPERTY_HEADERS), &field, space) ||
        field.tag != 'F')
        return false;
    if (space->size || table_flag(field.value, "empty-headers"))
        properties_set(properties, PROPERTY_HEADERS, buffer_bytes(space));
    else
        properties_unset(properties, PROPERTY_HEADERS);
    *origin = (struct origin){.offset = NO_OFFSET};
    return read_name(field.value, "exchange", &origin->exchange) &&
           read_name(field.value, "routing-key", &origin->routing_key) &&
           read_number(field.value, "offset", MOST_OFFSET, &origin->offset) &&
           read_number(field.value, "time", MOST_TIME, &origin->time);
}

void position_query_encode(struct buffer *out)
{
    struct buffer headers = {0};
    table_add_boolean(&headers, QUERY_HEADER, true);
    encode_with_headers((struct properties){0}, &headers, out);
}

bool is_position_query(const struct properties *properties)
{
    struct bytes headers = properties_get(properties, PROPERTY_HEADERS);
    struct field field;
    return !table_find(headers, ORIGIN_HEADER, &field) && table_flag(headers, QUERY_HEADER);
}

void position_encode(const struct queue_position *position, struct buffer *out)
{
    struct buffer headers = {0};
    table_add_boolean(&headers, "exists", position->exists);
    table_add_boolean(&headers, "stream", position->is_stream);
    table_add_integer(&headers, "first", 'l', position->first);
    table_add_integer(&headers, "next", 'l', position->next);
    table_add_integer(&headers, "copied", 'l', position->copied);
    encode_with_headers((struct properties){0}, &headers, out);
}

bool position_decode(const struct properties *properties, struct queue_position *position)
{
    struct bytes headers = properties_get(properties, PROPERTY_HEADERS);
    *position = (struct queue_position){table_flag(headers, "exists"),
                                        table_flag(headers, "stream"), 0, NO_OFFSET, NO_OFFSET};
    return read_number(headers, "first", INT64_MAX, &position->first) &&
           read_number(headers, "next", INT64_MAX, &position->next) &&
           read_number(headers, "copied", INT64_MAX, &position->copied) &&
           position->next != NO_OFFSET && position->copied != NO_OFFSET;
}
