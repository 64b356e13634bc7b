#include "table_text.h"

#include "codec/table.h"

bool take_until(struct bytes *rest, char separator, struct bytes *part)
{
    if (rest->size == 0)
        return false;
    const uint8_t *end = memchr(rest->data, separator, rest->size);
    *part = bytes_at(rest->data, end ? (size_t)(end - rest->data) : rest->size);
    *rest = bytes_after(*rest, part->size + (end != NULL));
    return true;
}

static void add_value(struct buffer *table, struct bytes value)
{
    int64_t number;
    if (bytes_to_integer(value, &number)) {
        buffer_add_u8(table, 'l');
        buffer_add_u64(table, (uint64_t)number);
    } else if (bytes_start_with(value, BYTES("["))) {
        buffer_add_u8(table, 'A');
        size_t start = buffer_begin_length(table);
        struct bytes items = bytes_at(value.data + 1, value.size - 2);
        for (struct bytes item; take_until(&items, ',', &item);)
            array_add(table, (struct field){'S', item});
        buffer_end_length(table, start);
    } else {
        array_add(table, (struct field){value.size ? 'S' : 'V', value});
    }
}

void table_add_text(struct buffer *table, const char *text)
{
    struct bytes rest = bytes_of_text(text);
    for (struct bytes entry, name;
         take_until(&rest, ' ', &entry) && take_until(&entry, '=', &name);) {
        buffer_add_short_string(table, name);
        add_value(table, entry);
    }
}
