#include "amqp/events.h"

#include "amqp/channel_input.h"
#include "amqp/connection_state.h"
#include "amqp/finish.h"
#include "amqp/headers.h"
#include "broker/session/confirm.h"
#include "broker/session/consumer.h"

/* By hand, since the message holds its exchange and key in the form that is needed. */
static void add_delivery_method(struct channel *channel, const struct delivery *delivery)
{
    const struct consumer *consumer = delivery->consumer;
    struct bytes route = message_route(delivery->message);
    size_t size = 4 + 8 + 1 + route.size + (consumer ? 1 + consumer->tag.size : 4);
    uint8_t *at = frame_add(&channel->connection->output.open, FRAME_METHOD, channel->number, size);
    at = write_u32(at, consumer ? AMQP_BASIC_DELIVER_METHOD : AMQP_BASIC_GET_OK_METHOD);
    if (consumer)
        at = write_short_string(at, consumer->tag);
    at = write_u64(at, delivery->tag);
    *at++ = delivery->redelivered;
    at = bytes_put(at, route);
    if (!consumer)
        write_u32(at, delivery->remaining);
}

static void on_deliver(struct session *session, const struct delivery *delivery)
{
    struct channel *channel = session->owner;
    struct connection *connection = channel->connection;
    add_delivery_method(channel, delivery);
    struct buffer space = {0};
    output_add_content(&connection->output, channel->number,
                       properties_to_deliver(delivery, connection->is_legacy, &space),
                       delivery->message, connection->frame_max);
    free(space.data);
    connection_note_output(connection, true);
}

static void on_return(struct session *session, struct message *message)
{
    struct channel *channel = session->owner;
    struct connection *connection = channel->connection;
    struct envelope envelope = message_envelope(message);
    frame_add_method(&connection->output.open, channel->number, AMQP_BASIC_RETURN_METHOD,
                     &(amqp_basic_return_t){REPLY_NO_ROUTE, to_amqp(BYTES("NO_ROUTE")),
                                            to_amqp(envelope.exchange),
                                            to_amqp(envelope.routing_key)});
    output_add_content(&connection->output, channel->number, envelope.properties, message,
                       connection->frame_max);
    connection_note_output(connection, false);
}

static void on_confirm(struct session *session, uint64_t tag, bool multiple, bool accepted)
{
    const struct channel *channel = session->owner;
    if (accepted)
        connection_send(channel->connection, channel->number, AMQP_BASIC_ACK_METHOD,
                        &(amqp_basic_ack_t){tag, multiple});
    else
        connection_send(channel->connection, channel->number, AMQP_BASIC_NACK_METHOD,
                        &(amqp_basic_nack_t){tag, multiple, .requeue = true});
}

static void on_cancel(struct session *session, struct bytes consumer_tag)
{
    const struct channel *channel = session->owner;
    if (channel->connection->wants_cancel_notice)
        connection_send(channel->connection, channel->number, AMQP_BASIC_CANCEL_METHOD,
                        &(amqp_basic_cancel_t){to_amqp(consumer_tag), .nowait = true});
}

static void on_block(struct client *client, const char *reason)
{
    struct connection *connection = CONTAINER_OF(client, struct connection, client);
    if (!connection->wants_block_notice)
        return;
    if (reason)
        connection_send(connection, 0, AMQP_CONNECTION_BLOCKED_METHOD,
                        &(amqp_connection_blocked_t){amqp_cstring_bytes(reason)});
    else
        connection_send(connection, 0, AMQP_CONNECTION_UNBLOCKED_METHOD, NULL);
}

static void end_wait(struct session *session, struct outcome error)
{
    struct channel *channel = session->owner;
    struct connection *connection = channel->connection;
    channel_resume(channel, error);
    if (connection->state == CONNECTION_FINISHING)
        connection_try_to_finish(connection);
}

static void on_resume(struct session *session)
{
    end_wait(session, DONE);
}

static void on_force_close(struct client *client, struct outcome error)
{
    list_for_each (session, &client->sessions, struct session, link)
        confirms_flush(session);
    connection_fail(CONTAINER_OF(client, struct connection, client), error, 0);
}

static char *name_of(const struct client *client)
{
    return connection_name(CONTAINER_OF(client, const struct connection, client));
}

const struct client_events connection_events = {
    .deliver = on_deliver,
    .return_message = on_return,
    .confirm = on_confirm,
    .cancel = on_cancel,
    .block = on_block,
    .resume = on_resume,
    .fail = end_wait,
    .force_close = on_force_close,
    .name = name_of,
};
