#include "codec/properties.h"

enum { UNUSED_FLAGS = 3 };

const char *const property_names[PROPERTY_COUNT] = {
    "content_type",   "content_encoding", "headers",    "delivery_mode", "priority",
    "correlation_id", "reply_to",         "expiration", "message_id",    "timestamp",
    "type",           "user_id",          "app_id",     "cluster_id"};

const size_t property_widths[PROPERTY_COUNT] = {
    [PROPERTY_DELIVERY_MODE] = 1, [PROPERTY_PRIORITY] = 1, [PROPERTY_TIMESTAMP] = 8};

bool properties_parse(struct bytes encoded, struct properties *properties)
{
    struct bytes flags;
    properties->flags = 0;
    if (!take_bytes(&encoded, 2, &flags) || read_u16(flags.data) & UNUSED_FLAGS)
        return false;
    for (unsigned left = read_u16(flags.data); left;) {
        enum property property = (enum property)(__builtin_clz(left) - 16);
        struct bytes value = NO_BYTES;
        size_t width = property_widths[property];
        bool whole = width                          ? take_bytes(&encoded, width, &value)
                     : property == PROPERTY_HEADERS ? take_long_string(&encoded, &value)
                                                    : take_short_string(&encoded, &value);
        if (!whole)
            return false;
        properties_set(properties, property, value);
        left &= ~(unsigned)property_flag(property);
    }
    return encoded.size == 0;
}

void properties_encode(const struct properties *properties, struct buffer *out)
{
    write_u16(buffer_extend(out, 2), properties->flags);
    for (enum property property = 0; property < PROPERTY_COUNT; property++) {
        if (!properties_have(properties, property))
            continue;
        if (property_widths[property])
            buffer_add(out, properties->values[property]);
        else if (property == PROPERTY_HEADERS)
            buffer_add_long_string(out, properties->values[property]);
        else
            buffer_add_short_string(out, properties->values[property]);
    }
}
