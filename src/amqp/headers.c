#include "amqp/headers.h"

#include <inttypes.h>
#include <stdio.h>

/* Perl's Net::AMQP dies on the tag `l`, so for it the numbers that we add are 32 bits wide. */
static void add_narrow(struct buffer *table, struct bytes name, struct field field)
{
    int64_t value;
    if (field.tag != 'l' || !field_to_integer(field, &value)) {
        table_add(table, name, field);
        return;
    }
    value = value > INT32_MAX ? INT32_MAX : value < INT32_MIN ? INT32_MIN : value;
    uint8_t narrow[4];
    write_u32(narrow, (uint32_t)value);
    table_add(table, name, (struct field){'I', {narrow, sizeof narrow}});
}

static void add_narrow_deaths(struct buffer *table, struct bytes deaths)
{
    size_t array = table_begin_nested(table, "x-death", 'A');
    for (struct field death; array_next(&deaths, &death);) {
        if (death.tag != 'F') {
            array_add(table, death);
            continue;
        }
        buffer_add_u8(table, 'F');
        size_t start = buffer_begin_length(table);
        struct bytes name;
        for (struct field field; table_next(&death.value, &name, &field);)
            add_narrow(table, name, field);
        buffer_end_length(table, start);
    }
    buffer_end_length(table, array);
}

/* An offset must stay exact, so one that is too wide for Net::AMQP goes as digits, which Perl takes
 * for a number. */
static void add_offset(struct buffer *table, int64_t offset, bool is_legacy)
{
    if (!is_legacy || offset <= INT32_MAX) {
        table_add_integer(table, "x-stream-offset", is_legacy ? 'I' : 'l', offset);
        return;
    }
    char digits[24];
    snprintf(digits, sizeof digits, "%" PRId64, offset);
    table_add_string(table, "x-stream-offset", bytes_of_text(digits));
}

static void add_headers(struct buffer *table, struct bytes headers, const struct delivery *delivery,
                        bool is_legacy)
{
    struct bytes name;
    for (struct field field; table_next(&headers, &name, &field);) {
        bool is_count = bytes_are(name, "x-delivery-count");
        if ((is_count && delivery->delivery_count) ||
            (delivery->drops_own_receipt && bytes_are(name, RECEIPT_HEADER)) ||
            (delivery->has_offset && bytes_are(name, "x-stream-offset")))
            continue;
        if (is_legacy && field.tag == 'A' && bytes_are(name, "x-death"))
            add_narrow_deaths(table, field.value);
        else if (is_legacy && (is_count || bytes_are(name, "x-delay")))
            add_narrow(table, name, field);
        else
            table_add(table, name, field);
    }
    if (delivery->delivery_count)
        table_add_integer(table, "x-delivery-count", is_legacy ? 'I' : 'l',
                          delivery->delivery_count);
    if (delivery->has_offset)
        add_offset(table, delivery->offset, is_legacy);
    if (delivery->receipt)
        table_add_string(table, RECEIPT_HEADER, bytes_of_text(delivery->receipt));
}

struct bytes properties_to_deliver(const struct delivery *delivery, bool is_legacy,
                                   struct buffer *space)
{
    struct bytes own = message_properties(delivery->message);
    if (!delivery->delivery_count && !delivery->has_offset && !delivery->drops_own_receipt &&
        !(is_legacy && memmem(own.data, own.size, "x-de", 4)))
        return own;
    struct properties properties;
    properties_parse(own, &properties);
    struct buffer headers = {0};
    add_headers(&headers, properties_get(&properties, PROPERTY_HEADERS), delivery, is_legacy);
    if (headers.size || properties_have(&properties, PROPERTY_HEADERS))
        properties_set(&properties, PROPERTY_HEADERS, buffer_bytes(&headers));
    if (delivery->has_offset && !properties_have(&properties, PROPERTY_DELIVERY_MODE))
        properties_set(&properties, PROPERTY_DELIVERY_MODE, BYTES("\1")); /* as RabbitMQ does */
    properties_encode(&properties, space);
    buffer_free(&headers);
    return buffer_bytes(space);
}
