#include "fake_broker.h"

#include <inttypes.h>

#include "amqp/output.h"

static void take_output(struct transport *transport, struct evbuffer *output)
{
    struct fake_broker *broker = (struct fake_broker *)transport;
    size_t size = evbuffer_get_length(output);
    evbuffer_remove(output, buffer_extend(&broker->unread, size), size);
}

static void set_reading(struct transport *transport, bool is_reading)
{
    ((struct fake_broker *)transport)->is_reading = is_reading;
}

static void hang_up(struct transport *transport)
{
    struct fake_broker *broker = (struct fake_broker *)transport;
    broker->is_dialled = broker->is_open = false;
    broker->unread.size = broker->delivered = 0;
}

static struct transport *dial(void *context, const struct uri *uri, struct transport_user user)
{
    (void)uri;
    struct fake_broker *broker = context;
    broker->user = user;
    broker->is_dialled = broker->is_reading = true;
    broker->dials++;
    return &broker->transport;
}

void fake_broker_init(struct fake_broker *broker, struct event_base *base, size_t uri_count)
{
    struct uri uris[] = {uri_empty(), uri_empty(), uri_empty()};
    *broker = (struct fake_broker){.transport = {take_output, set_reading, hang_up}};
    broker->client =
        client_create(base, &(struct client_settings){uris, uri_count, .reconnect_ms = 1,
                                                      .dial_local = dial, .dial_context = broker});
}

void fake_broker_free(struct fake_broker *broker)
{
    client_free(broker->client);
    buffer_free(&broker->unread);
    buffer_free(&broker->unsent);
    buffer_free(&broker->heard);
}

void fake_broker_send(struct fake_broker *broker, uint32_t method, const void *fields)
{
    frame_add_method(&broker->unsent, broker->channel, method, fields);
}

void fake_broker_deliver(struct fake_broker *broker, struct bytes properties, const char *body)
{
    fake_broker_send(broker, AMQP_BASIC_DELIVER_METHOD,
                     &(amqp_basic_deliver_t){.delivery_tag = ++broker->delivered});
    frame_add_header(&broker->unsent, broker->channel, properties, strlen(body));
    bytes_put(frame_add(&broker->unsent, FRAME_BODY, broker->channel, strlen(body)),
              bytes_of_text(body));
}

static void write_down(struct fake_broker *broker, char *text)
{
    buffer_add(&broker->heard, bytes_of_text(text));
    free(text);
}

const char *fake_broker_heard(struct fake_broker *broker)
{
    buffer_add_u8(&broker->heard, 0);
    broker->heard.size = 0;
    return (const char *)broker->heard.data;
}

static void note(struct fake_broker *broker, struct frame frame)
{
    uint32_t method = frame_method_id(frame);
    if (frame.type == FRAME_BODY)
        write_down(broker, format_text("%.*s ", PRINT_BYTES(frame.payload)));
    else if (method == AMQP_BASIC_ACK_METHOD)
        write_down(broker, format_text("ack:%" PRIu64 " ", read_u64(frame.payload.data + 4)));
    else if (method == AMQP_BASIC_CONSUME_METHOD)
        buffer_add(&broker->heard, BYTES("consume "));
    else if (method == AMQP_BASIC_CANCEL_METHOD)
        buffer_add(&broker->heard, BYTES("cancel "));
    else if (method == AMQP_CHANNEL_OPEN_METHOD)
        broker->channel = frame.channel;
}

static void answer(struct fake_broker *broker, struct frame frame)
{
    uint32_t method = frame_method_id(frame);
    note(broker, frame);
    switch (method) {
    case AMQP_CONNECTION_START_OK_METHOD:
        frame_add_method(&broker->unsent, 0, AMQP_CONNECTION_TUNE_METHOD,
                         &(amqp_connection_tune_t){8, AMQP_FRAME_MIN_SIZE, 0});
        break;
    case AMQP_QUEUE_DECLARE_METHOD:
    case AMQP_CONNECTION_OPEN_METHOD:
    case AMQP_CHANNEL_OPEN_METHOD:
    case AMQP_CHANNEL_CLOSE_METHOD:
    case AMQP_CONFIRM_SELECT_METHOD:
    case AMQP_BASIC_QOS_METHOD:
    case AMQP_BASIC_CONSUME_METHOD:
    case AMQP_BASIC_CANCEL_METHOD:
        /* The answers to the others have at most one string, so these fields serve for all. */
        frame_add_method(&broker->unsent, frame.channel, method + 1,
                         &(amqp_queue_declare_ok_t){.message_count = broker->ready});
        break;
    default:
        break;
    }
}

static void read_frames(struct fake_broker *broker)
{
    struct bytes rest = buffer_bytes(&broker->unread), taken;
    if (bytes_start_with(rest, BYTES("AMQP")) && take_bytes(&rest, 8, &taken))
        frame_add_method(&broker->unsent, 0, AMQP_CONNECTION_START_METHOD,
                         &(amqp_connection_start_t){.version_minor = 9});
    while (rest.size && take_bytes(&rest, frame_bytes(frame_at(rest.data)).size, &taken))
        answer(broker, frame_at(taken.data));
    broker->unread.size = 0;
}

bool fake_broker_step(struct fake_broker *broker)
{
    event_base_loop(client_base(broker->client), EVLOOP_NONBLOCK);
    if (broker->is_dialled && !broker->is_open) {
        broker->is_open = true;
        broker->user.opened(broker->user.context);
        return true;
    }
    bool has_read = broker->unread.size;
    read_frames(broker);
    if (!broker->is_open || !broker->is_reading || !broker->unsent.size)
        return has_read;
    broker->user.received(broker->user.context, buffer_bytes(&broker->unsent));
    broker->unsent.size = 0;
    return true;
}
