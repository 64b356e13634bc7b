#include "broker/outbox_messages.h"

enum {
    SHARE_OF_MEMORY = 16,
    /* A consumer's connection would fail on a header that does not fit into a frame. */
    MOST_PROPERTY_BYTES = 127 << 10,
    WRAPPING_DEPTH = 2, /* the firehose's tables around a message's headers */
};

static bool has_room(const struct outbox *outbox, size_t size)
{
    const struct meter *meter = &outbox->broker->meter;
    return outbox->weight < meter->limit / SHARE_OF_MEMORY && meter->used + size < meter->limit;
}

void outbox_add(struct outbox *outbox, struct envelope envelope,
                const struct properties *properties, struct bytes body)
{
    struct broker *broker = outbox->broker;
    struct bytes headers = properties_get(properties, PROPERTY_HEADERS);
    if (!has_room(outbox, headers.size + body.size) || headers.size > MOST_PROPERTY_BYTES ||
        table_check(headers, (unsigned)broker->limits.table_depth + WRAPPING_DEPTH)) {
        ++*outbox->dropped;
        return;
    }
    struct buffer encoded = {0};
    properties_encode(properties, &encoded);
    envelope.properties = buffer_bytes(&encoded);
    struct message *message = message_create(&broker->meter, &envelope, body.size);
    buffer_free(&encoded);
    bytes_put(message_body_space(message), body);
    *RING_PUSH(&outbox->unrouted, struct message *) = message;
    outbox->weight += message_footprint(message);
    timer_set_by(&broker->clock, &outbox->timer, broker->clock.now);
}

struct message *outbox_take(struct outbox *outbox)
{
    if (!outbox->unrouted.count)
        return NULL;
    struct message *message = *RING_AT(&outbox->unrouted, 0, struct message *);
    RING_POP(&outbox->unrouted, struct message *);
    outbox->weight -= message_footprint(message);
    return message;
}
