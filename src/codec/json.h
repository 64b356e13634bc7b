/* Field tables from and to JSON, with the types that RabbitMQ's management API gives each value. */
#pragma once

#include <jansson.h>

#include "codec/table.h"

/* Adds the members of an object. False if a name is longer than 255 bytes. */
bool table_add_json(struct buffer *table, json_t *object);

/* These never fail. Bytes that are not UTF-8 without NUL are written as printable.h does, and a
 * number that is not finite as null. */
json_t *json_from_bytes(struct bytes text);
json_t *json_from_table(struct bytes table);

json_t *json_base64(struct bytes value);

/* Above INT64_MAX, which is jansson's greatest integer, it is a string of digits. */
json_t *json_from_unsigned(uint64_t number);

/* As SQL's decode_table has it: what is not text becomes {"base64": ...}. */
json_t *json_from_bytes_exactly(struct bytes value);

/* `from_string` makes each string in it, and is one of the above. */
typedef json_t *json_string_fn(struct bytes value);
json_t *json_from_field(struct field field, json_string_fn *from_string);

/* The bytes of a string, or none for anything else. */
static inline struct bytes json_text(const json_t *value)
{
    return bytes_at(json_string_value(value), json_string_length(value));
}

static inline struct bytes json_bytes(const json_t *object, const char *key)
{
    return json_text(json_object_get(object, key));
}

/* Borrowed, and empty unless the member is a string. */
static inline const char *json_text_at(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static inline int64_t json_number_at(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}
