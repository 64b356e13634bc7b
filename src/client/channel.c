#include "client/channel.h"

#include "client/state.h"

struct client_channel {
    struct amqp_client *client;
    uint16_t number;
    const struct client_channel_calls *calls; /* NULL while it awaits close-ok */
    void *context;
    bool has_answered_close;
    struct buffer method;            /* whose content header is next */
    struct client_message *arriving; /* whose body is next */
    size_t received;                 /* of that body */
};

static size_t find_free_number(struct amqp_client *client)
{
    size_t number = 1;
    while (number < client->channel_slots && client->channels[number])
        number++;
    size_t before = client->channel_slots;
    client->channels = grow_array((void *)client->channels, &client->channel_slots, number + 1,
                                  sizeof(struct client_channel *));
    for (size_t i = before; i < client->channel_slots; i++)
        client->channels[i] = NULL;
    return number;
}

struct client_channel *client_channel_open(struct amqp_client *client,
                                           const struct client_channel_calls *calls, void *context)
{
    if (client->status.state != CLIENT_OPEN)
        return NULL;
    size_t number = find_free_number(client);
    if (number > client->channel_max)
        return NULL;
    struct client_channel *channel = client->channels[number] = allocate(sizeof *channel);
    *channel = (struct client_channel){
        .client = client, .number = (uint16_t)number, .calls = calls, .context = context};
    client_send(channel, AMQP_CHANNEL_OPEN_METHOD, &(amqp_channel_open_t){0});
    return channel;
}

static struct client_message *take_arriving(struct client_channel *channel)
{
    struct client_message *message = channel->arriving;
    if (message)
        channel->client->arriving -= message->size;
    channel->arriving = NULL;
    return message;
}

void client_channel_close(struct client_channel *channel)
{
    if (!channel)
        return;
    client_send(channel, AMQP_CHANNEL_CLOSE_METHOD,
                &(amqp_channel_close_t){.reply_code = AMQP_REPLY_SUCCESS});
    channel->calls = NULL;
    free(take_arriving(channel));
}

static bool may_send(const struct client_channel *channel)
{
    return channel->client->status.state == CLIENT_OPEN;
}

void client_send_encoded(struct client_channel *channel, struct bytes payload)
{
    if (may_send(channel))
        bytes_put(
            frame_add(client_output(channel->client), FRAME_METHOD, channel->number, payload.size),
            payload);
}

void client_send_with(struct client_channel *channel, uint32_t method, const void *fields,
                      struct bytes arguments)
{
    struct buffer payload = {0};
    method_encode(&payload, method, fields, arguments);
    client_send_encoded(channel, buffer_bytes(&payload));
    buffer_free(&payload);
}

void client_send(struct client_channel *channel, uint32_t method, const void *fields)
{
    client_send_with(channel, method, fields, NO_BYTES);
}

bool client_publish(struct client_channel *channel, const amqp_basic_publish_t *publish,
                    struct bytes properties, struct bytes body)
{
    struct amqp_client *client = channel->client;
    if (CONTENT_PREFIX_SIZE + properties.size > client->header_max)
        return false;
    if (!may_send(channel))
        return true;
    struct buffer *out = client_output(client);
    frame_add_method(out, channel->number, AMQP_BASIC_PUBLISH_METHOD, publish);
    frame_add_header(out, channel->number, properties, body.size);
    size_t room = client->frame_max - FRAME_OVERHEAD;
    for (struct bytes part = NO_BYTES; body.size;) {
        take_bytes(&body, body.size < room ? body.size : room, &part);
        bytes_put(frame_add(out, FRAME_BODY, channel->number, part.size), part);
    }
    return true;
}

static void end_channel(struct client_channel *channel, const struct reply *reply)
{
    struct client_channel ended = *channel;
    free(take_arriving(channel));
    buffer_free(&channel->method);
    free(channel);
    ended.client->channels[ended.number] = NULL;
    if (ended.calls && !client_is_unwanted(ended.client))
        ended.calls->closed(ended.context, reply);
}

void channels_end(struct amqp_client *client)
{
    for (size_t i = 0; i < client->channel_slots; i++)
        if (client->channels[i])
            end_channel(client->channels[i], NULL);
    free((void *)client->channels);
    client->channels = NULL;
    client->channel_slots = 0;
}

static void deliver_if_whole(struct client_channel *channel)
{
    if (channel->received == channel->arriving->body.size)
        channel->calls->message(channel->context, take_arriving(channel));
}

static bool take_header(struct client_channel *channel, struct bytes header)
{
    struct amqp_client *client = channel->client;
    if (header.size >= CONTENT_PREFIX_SIZE &&
        read_u64(header.data + CONTENT_PREFIX_SIZE - sizeof(uint64_t)) > CLIENT_ARRIVING_MAX)
        client_lose_to_size(client, "body", CLIENT_ARRIVING_MAX);
    channel->arriving = client_message_create(buffer_bytes(&channel->method), header,
                                              CLIENT_ARRIVING_MAX - client->arriving);
    if (!channel->arriving)
        return false;
    client->arriving += channel->arriving->size;
    channel->method.size = channel->received = 0;
    deliver_if_whole(channel);
    return true;
}

static bool take_body(struct client_channel *channel, struct bytes part)
{
    struct bytes body = channel->arriving->body;
    if (part.size > body.size - channel->received)
        return false;
    bytes_put((uint8_t *)body.data + channel->received, part);
    channel->received += part.size;
    deliver_if_whole(channel);
    return true;
}

static bool take_method(struct client_channel *channel, uint32_t method, struct bytes payload)
{
    enum { CONTENT_METHOD_MAX = 1024 };
    struct bytes fields = bytes_after(payload, sizeof method);
    struct reply reply;
    switch (method) {
    case AMQP_BASIC_DELIVER_METHOD:
    case AMQP_BASIC_GET_OK_METHOD:
    case AMQP_BASIC_RETURN_METHOD:
        if (!channel->calls->message || payload.size > CONTENT_METHOD_MAX)
            return false;
        buffer_add(&channel->method, payload);
        return true;
    case AMQP_CHANNEL_OPEN_OK_METHOD:
        return true;
    case AMQP_CHANNEL_CLOSE_METHOD:
        if (!take_reply(&fields, &reply))
            return false;
        client_send(channel, AMQP_CHANNEL_CLOSE_OK_METHOD, &(amqp_channel_close_ok_t){0});
        end_channel(channel, &reply);
        return true;
    default:
        return channel->calls->method(channel->context, method, fields);
    }
}

/* If both sides close at once, each answers the other. */
static void take_while_closing(struct client_channel *channel, uint32_t method)
{
    if (method == AMQP_CHANNEL_CLOSE_OK_METHOD) {
        end_channel(channel, NULL);
    } else if (method == AMQP_CHANNEL_CLOSE_METHOD && !channel->has_answered_close) {
        channel->has_answered_close = true;
        client_send(channel, AMQP_CHANNEL_CLOSE_OK_METHOD, &(amqp_channel_close_ok_t){0});
    }
}

bool channels_take_frame(struct amqp_client *client, struct frame frame)
{
    struct client_channel *channel =
        frame.channel < client->channel_slots ? client->channels[frame.channel] : NULL;
    uint32_t method = frame_method_id(frame);
    if (!channel) /* a late frame of one that has closed does no harm */
        return frame.channel <= client->channel_max;
    if (!channel->calls) {
        take_while_closing(channel, method);
        return true;
    }
    if (channel->arriving)
        return frame.type == FRAME_BODY && take_body(channel, frame.payload);
    if (channel->method.size)
        return frame.type == FRAME_HEADER && take_header(channel, frame.payload);
    return method && take_method(channel, method, frame.payload);
}
