#include "codec/json.h"

static void add_number(struct buffer *out, char tag, const void *number)
{
    uint64_t bits;
    memcpy(&bits, number, sizeof bits);
    buffer_add_u8(out, (uint8_t)tag);
    buffer_add_u64(out, bits);
}

/* NOLINTBEGIN(misc-no-recursion): jansson limits the depth of what it parses. */
static bool add_value(struct buffer *out, json_t *value)
{
    if (json_is_string(value)) {
        array_add(out, (struct field){
                           'S', bytes_at(json_string_value(value), json_string_length(value))});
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
/* NOLINTEND(misc-no-recursion) */
