#include "client/input.h"

#include "client/channel.h"
#include "client/control.h"

enum { HANDSHAKE_FRAME_MAX = 128 << 10 };

static void lose_to_bad_frame(struct amqp_client *client)
{
    client_lose(client, "its answer is not AMQP 0-9-1");
}

static bool check_size(struct amqp_client *client, struct frame frame)
{
    bool is_open = client->step == HANDSHAKE_DONE;
    if (is_open && frame.type == FRAME_HEADER) {
        if (frame.payload.size > CLIENT_HEADER_MAX)
            client_lose_to_size(client, "properties", CLIENT_HEADER_MAX);
    } else if (frame.payload.size > (is_open ? client->frame_max : HANDSHAKE_FRAME_MAX)) {
        lose_to_bad_frame(client);
    }
    return !client->is_lost;
}

static bool take_frame(struct amqp_client *client, struct frame frame)
{
    if (frame.payload.data[frame.payload.size] != FRAME_END)
        return false;
    if (frame.channel == 0)
        return control_take_frame(client, frame);
    return client->status.state == CLIENT_CLOSING ||
           (client->status.state == CLIENT_OPEN && channels_take_frame(client, frame));
}

/* Returns what it left. */
static struct bytes take_frames(struct amqp_client *client, struct bytes rest)
{
    while (!client->is_lost && !client_is_unwanted(client) && rest.size >= FRAME_PREFIX_SIZE) {
        struct frame frame = frame_at(rest.data);
        struct bytes whole;
        if (!check_size(client, frame) || !take_bytes(&rest, frame_bytes(frame).size, &whole))
            break;
        if (!take_frame(client, frame))
            lose_to_bad_frame(client);
    }
    return rest;
}

void input_receive(struct amqp_client *client, struct bytes input)
{
    struct buffer *begun = &client->input;
    if (!begun->size) {
        struct bytes rest = take_frames(client, input);
        if (rest.size)
            buffer_add(begun, rest);
        return;
    }
    buffer_add(begun, input);
    buffer_consume(begun, begun->size - take_frames(client, buffer_bytes(begun)).size);
    if (!begun->size)
        buffer_free(begun);
}
