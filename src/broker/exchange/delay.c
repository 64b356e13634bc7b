#include "broker/exchange/delay.h"

#include "broker/queue/argument_table.h"

bool delay_applies(const struct exchange *exchange)
{
    return exchange->type == &delayed_exchange ||
           table_flag(exchange->arguments, "x-delayed-exchange");
}

int64_t delay_of(const struct properties *properties)
{
    struct field field;
    int64_t delay = 0;
    double number;
    if (!table_find(properties_get(properties, PROPERTY_HEADERS), "x-delay", &field))
        return 0;
    if (field_to_float(field, &number))
        delay = number > (double)MAX_TTL ? MAX_TTL : number > 0 ? (int64_t)number : 0;
    else if (!field_to_integer_or_digits(field, &delay))
        return 0;
    return delay < MAX_TTL ? delay : MAX_TTL;
}

struct message *delay_mark(const struct message *message)
{
    struct properties properties;
    properties_parse(message_properties(message), &properties);
    struct buffer headers = {0};
    table_add_except(&headers, properties_get(&properties, PROPERTY_HEADERS),
                     (const char *const[]){"x-delay", NULL});
    table_add_integer(&headers, "x-delay", 'l', -delay_of(&properties));
    properties_set(&properties, PROPERTY_HEADERS, buffer_bytes(&headers));
    struct message *marked = message_rewrap(message, message_envelope(message), &properties);
    buffer_free(&headers);
    return marked;
}
