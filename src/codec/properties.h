/* The properties of a content header, from the flags onwards. They pass through the server as the
 * bytes that came in; this is a view of those bytes for the features that need one. */
#pragma once

#include "codec/table.h"

enum property {
    PROPERTY_CONTENT_TYPE,
    PROPERTY_CONTENT_ENCODING,
    PROPERTY_HEADERS,
    PROPERTY_DELIVERY_MODE,
    PROPERTY_PRIORITY,
    PROPERTY_CORRELATION_ID,
    PROPERTY_REPLY_TO,
    PROPERTY_EXPIRATION,
    PROPERTY_MESSAGE_ID,
    PROPERTY_TIMESTAMP,
    PROPERTY_TYPE,
    PROPERTY_USER_ID,
    PROPERTY_APP_ID,
    PROPERTY_CLUSTER_ID,
    PROPERTY_COUNT
};

/* As RabbitMQ spells them. */
extern const char *const property_names[PROPERTY_COUNT];

/* Of the numbers, in bytes; 0 for the rest. */
extern const size_t property_widths[PROPERTY_COUNT];

struct properties {
    uint16_t flags;
    struct bytes values[PROPERTY_COUNT]; /* without their lengths; set only where flagged */
};

/* Finds each property. False if they do not fill `encoded` exactly. Does not check the headers. */
bool properties_parse(struct bytes encoded, struct properties *properties);
void properties_encode(const struct properties *properties, struct buffer *out);

static inline uint16_t property_flag(enum property property)
{
    return (uint16_t)(0x8000U >> property);
}

static inline bool properties_have(const struct properties *properties, enum property property)
{
    return properties->flags & property_flag(property);
}

/* No bytes for an absent property. */
static inline struct bytes properties_get(const struct properties *properties,
                                          enum property property)
{
    return properties_have(properties, property) ? properties->values[property] : NO_BYTES;
}

/* Borrows `value`. */
static inline void properties_set(struct properties *properties, enum property property,
                                  struct bytes value)
{
    properties->flags |= property_flag(property);
    properties->values[property] = value;
}

static inline void properties_unset(struct properties *properties, enum property property)
{
    properties->flags &= (uint16_t)~property_flag(property);
}
