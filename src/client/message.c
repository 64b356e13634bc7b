#include "client/message.h"

#include "amqp/frame.h"
#include "base/memory.h"
#include "client/method.h"
#include "codec/properties.h"

static bool take_tag(struct bytes *fields, struct client_message *message)
{
    struct bytes tag_and_flag;
    if (!take_bytes(fields, sizeof message->delivery_tag + 1, &tag_and_flag))
        return false;
    message->delivery_tag = read_u64(tag_and_flag.data);
    message->is_redelivered = tag_and_flag.data[sizeof message->delivery_tag] & 1;
    return true;
}

static bool read_method(struct bytes fields, struct client_message *message)
{
    struct bytes id;
    struct reply reply;
    if (!take_bytes(&fields, sizeof message->method, &id))
        return false;
    message->method = read_u32(id.data);
    if (message->method == AMQP_BASIC_DELIVER_METHOD &&
        !take_short_string(&fields, &message->consumer_tag))
        return false;
    return (message->method == AMQP_BASIC_RETURN_METHOD ? take_reply(&fields, &reply)
                                                        : take_tag(&fields, message)) &&
           take_short_string(&fields, &message->exchange) &&
           take_short_string(&fields, &message->routing_key);
}

static uint8_t *move_to(uint8_t *at, struct bytes *part)
{
    uint8_t *end = bytes_put(at, *part);
    part->data = at;
    return end;
}

struct client_message *client_message_create(struct bytes method, struct bytes header, size_t most)
{
    struct client_message read = {.consumer_tag = NO_BYTES};
    struct bytes prefix;
    struct properties properties;
    if (!read_method(method, &read) || !take_bytes(&header, CONTENT_PREFIX_SIZE, &prefix) ||
        !properties_parse(header, &properties))
        return NULL;
    uint64_t body_size = read_u64(prefix.data + CONTENT_PREFIX_SIZE - sizeof body_size);
    read.properties = header;
    read.size = sizeof read + read.consumer_tag.size + read.exchange.size + read.routing_key.size +
                header.size + body_size;
    if (body_size > most || read.size > most)
        return NULL;
    struct client_message *message = allocate(read.size);
    uint8_t *at = move_to(move_to((uint8_t *)(message + 1), &read.consumer_tag), &read.exchange);
    at = move_to(move_to(at, &read.routing_key), &read.properties);
    read.body = (struct bytes){at, body_size};
    *message = read;
    return message;
}
