/* A message is held once, counted by reference, however many queues it is in. It does not change
 * once its body is filled. */
#pragma once

#include "broker/meter.h"
#include "codec/properties.h"

#define NO_TTL (-1)

/* It belongs to one delivery, so whoever passes the message on leaves it out. */
#define RECEIPT_HEADER "x-pgque-receipt"

#define NOTE_BLIND_COPIES "BCC" /* what was the BCC header */
#define NOTE_COPIES "CC"        /* keys to route by in place of the CC header's */
#define NOTE_DEAD "dead"        /* if true, the x-death header is ours */
#define NOTE_TRACE "trace"      /* it is the firehose's copy of another */
#define NOTE_REPLAY "replay"    /* the id of the message that it repeats */
#define NOTE_OFFSET "offset"    /* that it had in the stream from which it was copied */
#define NOTE_TIME "time"        /* when it got that, in seconds since 1970, or 0 */

/* What a message is besides its body. */
struct envelope {
    struct bytes exchange;
    struct bytes routing_key;
    struct bytes notes; /* a field table that consumers never see */
    struct bytes properties;
};

struct message {
    struct meter *meter;
    int64_t ttl; /* from the `expiration` property */
    uint32_t references;
    uint32_t body_size;
    uint32_t envelope_size;
    uint32_t properties_size;
    uint16_t route_size;
    uint8_t priority;
    bool is_metered;
    /* The packed envelope, then the body. The packed envelope is exchange and routing key as short
     * strings, the notes as a long string, and the properties. */
    uint8_t data[];
};

/* Gives one reference. The properties must be valid, and the caller fills the body. */
struct message *message_create(struct meter *meter, const struct envelope *envelope,
                               size_t body_size);

/* For a body that is still arriving: not metered, and with room for only `room` bytes of it. */
struct message *message_begin(struct meter *meter, const struct envelope *envelope,
                              size_t body_size, size_t room);

/* May move the message, so the caller must hold the only reference. */
struct message *message_make_room(struct message *message, size_t room);

/* A new message with the body of `source`, and `properties` in place of the envelope's. */
struct message *message_rewrap(const struct message *source, struct envelope envelope,
                               const struct properties *properties);

/* A message counts against its meter, except while a connection answers for its memory. */
void message_set_metered(struct message *message, bool is_metered);

void message_release(struct message *message);

/* False if `packed` is too short. Does not check the notes or properties. */
bool envelope_unpack(struct bytes packed, struct envelope *envelope);
struct envelope message_envelope(const struct message *message);

static inline struct message *message_retain(struct message *message)
{
    message->references++;
    return message;
}

static inline struct bytes message_packed_envelope(const struct message *message)
{
    return (struct bytes){message->data, message->envelope_size};
}

/* Exchange and routing key, encoded as they stand in basic.deliver. */
static inline struct bytes message_route(const struct message *message)
{
    return (struct bytes){message->data, message->route_size};
}

static inline struct bytes message_notes(const struct message *message)
{
    size_t start = (size_t)message->route_size + 4;
    return bytes_at(message->data + start,
                    message->envelope_size - message->properties_size - start);
}

static inline struct bytes message_properties(const struct message *message)
{
    return bytes_after(message_packed_envelope(message),
                       message->envelope_size - message->properties_size);
}

static inline struct bytes message_body(const struct message *message)
{
    return (struct bytes){message->data + message->envelope_size, message->body_size};
}

static inline uint8_t *message_body_space(struct message *message)
{
    return message->data + message->envelope_size;
}

static inline size_t message_footprint(const struct message *message)
{
    return sizeof *message + message->envelope_size + message->body_size;
}
