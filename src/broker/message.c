#include "broker/message.h"

#include "base/memory.h"

static void note_properties(struct message *message)
{
    struct properties properties;
    properties_parse(message_properties(message), &properties);
    struct bytes priority = properties_get(&properties, PROPERTY_PRIORITY);
    message->priority = priority.size ? priority.data[0] : 0;
    if (!bytes_to_integer(properties_get(&properties, PROPERTY_EXPIRATION), &message->ttl) ||
        message->ttl < 0)
        message->ttl = NO_TTL;
}

void message_set_metered(struct message *message, bool is_metered)
{
    if (message->is_metered)
        message->meter->used -= message_footprint(message);
    if (is_metered)
        message->meter->used += message_footprint(message);
    message->is_metered = is_metered;
}

struct message *message_begin(struct meter *meter, const struct envelope *envelope,
                              size_t body_size, size_t room)
{
    size_t route_size = 2 + envelope->exchange.size + envelope->routing_key.size;
    size_t envelope_size = route_size + 4 + envelope->notes.size + envelope->properties.size;
    struct message *message = allocate(sizeof *message + envelope_size + room);
    *message = (struct message){
        .meter = meter,
        .references = 1,
        .body_size = (uint32_t)body_size,
        .envelope_size = (uint32_t)envelope_size,
        .properties_size = (uint32_t)envelope->properties.size,
        .route_size = (uint16_t)route_size,
    };
    uint8_t *at = write_short_string(message->data, envelope->exchange);
    at = write_short_string(at, envelope->routing_key);
    at = bytes_put(write_u32(at, (uint32_t)envelope->notes.size), envelope->notes);
    bytes_put(at, envelope->properties);
    note_properties(message);
    return message;
}

struct message *message_make_room(struct message *message, size_t room)
{
    return reallocate(message, sizeof *message + message->envelope_size + room);
}

struct message *message_create(struct meter *meter, const struct envelope *envelope,
                               size_t body_size)
{
    struct message *message = message_begin(meter, envelope, body_size, body_size);
    message_set_metered(message, true);
    return message;
}

struct message *message_rewrap(const struct message *source, struct envelope envelope,
                               const struct properties *properties)
{
    struct buffer encoded = {0};
    properties_encode(properties, &encoded);
    envelope.properties = buffer_bytes(&encoded);
    struct message *message = message_create(source->meter, &envelope, source->body_size);
    bytes_put(message_body_space(message), message_body(source));
    buffer_free(&encoded);
    return message;
}

void message_release(struct message *message)
{
    if (message && --message->references == 0) {
        message_set_metered(message, false);
        free(message);
    }
}

bool envelope_unpack(struct bytes packed, struct envelope *envelope)
{
    bool whole = take_short_string(&packed, &envelope->exchange) &&
                 take_short_string(&packed, &envelope->routing_key) &&
                 take_long_string(&packed, &envelope->notes);
    envelope->properties = packed;
    return whole;
}

struct envelope message_envelope(const struct message *message)
{
    struct envelope envelope = {0};
    envelope_unpack(message_packed_envelope(message), &envelope);
    return envelope;
}
