#include "bridge/stream/headers.h"

enum { MOST_DEPTH = 500 };

int64_t offset_in_header(const struct client_message *message, const char *name)
{
    struct properties properties;
    properties_parse(message->properties, &properties);
    struct bytes headers = properties_get(&properties, PROPERTY_HEADERS);
    struct field field;
    int64_t offset;
    bool is_valid = table_check(headers, MOST_DEPTH) == TABLE_VALID &&
                    table_find(headers, name, &field) && field_to_integer(field, &offset) &&
                    offset >= 0 && offset <= MOST_OFFSET;
    return is_valid ? offset : NO_OFFSET;
}

struct properties properties_of_copy(const struct client_message *message, int64_t source_offset,
                                     struct buffer *space)
{
    bool is_marked = source_offset != NO_OFFSET;
    struct properties properties;
    properties_parse(message->properties, &properties);
    table_add_except(
        space, properties_get(&properties, PROPERTY_HEADERS),
        (const char *const[]){OFFSET_HEADER, is_marked ? SOURCE_OFFSET_HEADER : NULL, NULL});
    if (is_marked)
        table_add_integer(space, SOURCE_OFFSET_HEADER, 'l', source_offset);
    if (space->size)
        properties_set(&properties, PROPERTY_HEADERS, buffer_bytes(space));
    else
        properties_unset(&properties, PROPERTY_HEADERS);
    return properties;
}
