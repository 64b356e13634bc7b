#include "codec/json.h"

#include <inttypes.h>
#include <math.h>

#include "base/memory.h"
#include "base/printable.h"

static void add_number(struct buffer *out, char tag, const void *number)
{
    uint64_t bits;
    memcpy(&bits, number, sizeof bits);
    buffer_add_u8(out, (uint8_t)tag);
    buffer_add_u64(out, bits);
}

/* NOLINTBEGIN(misc-no-recursion): jansson limits the depth of what it parses, and table_check that
 * of a table. */
static bool add_value(struct buffer *out, json_t *value)
{
    if (json_is_string(value)) {
        array_add(out, (struct field){'S', json_text(value)});
    } else if (json_is_integer(value)) {
        add_number(out, 'l', &(int64_t){json_integer_value(value)});
    } else if (json_is_real(value)) {
        add_number(out, 'd', &(double){json_real_value(value)});
    } else if (json_is_boolean(value)) {
        array_add(out, (struct field){'t', json_is_true(value) ? BYTES("\1") : BYTES("\0")});
    } else if (json_is_null(value)) {
        array_add(out, (struct field){'V', NO_BYTES});
    } else {
        buffer_add_u8(out, json_is_array(value) ? 'A' : 'F');
        size_t start = buffer_begin_length(out);
        bool fits = json_is_array(value) || table_add_json(out, value);
        for (size_t i = 0; fits && i < json_array_size(value); i++)
            fits = add_value(out, json_array_get(value, i));
        buffer_end_length(out, start);
        return fits;
    }
    return true;
}

bool table_add_json(struct buffer *table, json_t *object)
{
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        struct bytes name = bytes_at(json_object_iter_key(at), json_object_iter_key_len(at));
        if (name.size > UINT8_MAX)
            return false;
        buffer_add_short_string(table, name);
        if (!add_value(table, json_object_iter_value(at)))
            return false;
    }
    return true;
}

json_t *json_from_bytes(struct bytes text)
{
    if (bytes_are_text(text))
        return json_stringn_nocheck(text.size ? (const char *)text.data : "", text.size);
    char *printable = allocate(PRINTABLE_SIZE(text.size));
    printable_write(printable, text);
    json_t *string = json_string_nocheck(printable);
    free(printable);
    return string;
}

json_t *json_base64(struct bytes value)
{
    struct buffer encoded = {0};
    buffer_add_base64(&encoded, value);
    json_t *string = json_from_bytes(buffer_bytes(&encoded));
    buffer_free(&encoded);
    return string;
}

json_t *json_from_bytes_exactly(struct bytes value)
{
    return bytes_are_text(value) ? json_from_bytes(value)
                                 : json_pack("{s:o}", "base64", json_base64(value));
}

json_t *json_from_unsigned(uint64_t number)
{
    return number <= INT64_MAX ? json_integer((json_int_t)number)
                               : json_sprintf("%" PRIu64, number);
}

static json_t *json_from_decimal(struct bytes value)
{
    double divisor = 1;
    for (unsigned i = 0; i < value.data[0]; i++)
        divisor *= 10;
    return json_real(read_u32(value.data + 1) / divisor);
}

static json_t *table_to_json(struct bytes table, json_string_fn *from_string)
{
    json_t *object = json_object();
    struct bytes name;
    for (struct field field; table_next(&table, &name, &field);) {
        json_t *key = json_from_bytes(name);
        if (!json_object_get(object,
                             json_string_value(key))) /* the first counts, as in table_find */
            json_object_set_new(object, json_string_value(key),
                                json_from_field(field, from_string));
        json_decref(key);
    }
    return object;
}

json_t *json_from_field(struct field field, json_string_fn *from_string)
{
    int64_t integer;
    double real;
    if (field_to_integer(field, &integer))
        return json_integer(integer);
    if (field_to_float(field, &real))
        return isfinite(real) ? json_real(real) : json_null();
    if (field_is_string(field))
        return from_string(field.value);
    switch (field.tag) {
    case 't':
        return json_boolean(field_is_true(field));
    case 'T':
        return json_from_unsigned(read_u64(field.value.data));
    case 'D':
        return json_from_decimal(field.value);
    case 'F':
        return table_to_json(field.value, from_string);
    case 'A': {
        json_t *array = json_array();
        for (struct field item; array_next(&field.value, &item);)
            json_array_append_new(array, json_from_field(item, from_string));
        return array;
    }
    default:
        return json_null();
    }
}
/* NOLINTEND(misc-no-recursion) */

json_t *json_from_table(struct bytes table)
{
    return table_to_json(table, json_from_bytes);
}
