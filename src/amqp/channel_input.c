#include "amqp/channel_input.h"

#include "amqp/audit.h"
#include "amqp/channel_close.h"
#include "amqp/connection_state.h"
#include "amqp/content.h"
#include "amqp/handlers.h"
#include "base/log.h"
#include "broker/session/admission.h"
#include "broker/session/confirm.h"

static void close_for(struct channel *channel, struct outcome error, uint32_t cause)
{
    struct connection *connection = channel->connection;
    if (channel->session)
        confirms_flush(channel->session);
    if (closes_connection(error)) {
        connection_fail(connection, error, cause);
        return;
    }
    log_debug("closing channel %u from %s: %s", channel->number, connection->peer.name, error.text);
    channel_end_session(channel);
    connection_send_close(connection, channel->number, error, cause);
}

static struct outcome open_channel(struct connection *connection, uint16_t number,
                                   struct method *method)
{
    if (method->id == AMQP_CHANNEL_CLOSE_OK_METHOD)
        return DONE;
    if (map_count(&connection->channels) >= connection->channel_max) {
        method->id = 0;
        return refuse(REPLY_NOT_ALLOWED,
                      "number of channels opened (%zu) has reached the negotiated channel_max (%u)",
                      map_count(&connection->channels), connection->channel_max);
    }
    if (method->id != AMQP_CHANNEL_OPEN_METHOD)
        return refuse(REPLY_CHANNEL_ERROR, "expected 'channel.open'");
    struct outcome admission = admission_check_channel(&connection->client);
    if (admission.code) {
        method->id = 0;
        return admission;
    }
    struct channel *channel = allocate_zeroed(sizeof *channel);
    channel->connection = connection;
    channel->number = number;
    channel->session = session_open(&connection->client, channel);
    connection->server->broker->ever.channels++;
    channel->session->number = number;
    audit_channel(channel->session, "channel.created");
    map_add(&connection->channels, &channel->node, bytes_at(&channel->number, sizeof number));
    return channel_reply(channel, AMQP_CHANNEL_OPEN_OK_METHOD,
                         &(amqp_channel_open_ok_t){to_amqp(NO_BYTES)});
}

static void take_frame_while_closing(struct channel *channel, struct frame frame)
{
    uint32_t id = frame_method_id(frame);
    if (id == AMQP_CHANNEL_CLOSE_METHOD)
        connection_send(channel->connection, channel->number, AMQP_CHANNEL_CLOSE_OK_METHOD, NULL);
    else if (id == AMQP_CHANNEL_CLOSE_OK_METHOD)
        channel_destroy(channel);
}

/* Returns false if the method has to be handled again. May destroy the channel. */
static bool take_method(struct connection *connection, struct channel *channel, struct frame frame)
{
    struct amqp_server *server = connection->server;
    struct method method;
    struct outcome outcome =
        method_decode(frame.payload, server->broker->limits.table_depth, &server->pool, &method);
    if (!outcome.code)
        outcome = channel ? handle_method(channel, &method)
                          : open_channel(connection, frame.channel, &method);
    recycle_amqp_pool(&server->pool);
    if (!outcome.code)
        return true;
    if (!channel)
        connection_fail(connection, outcome, method.id);
    else if (outcome.code == REPLY_NOT_YET)
        channel_wait(channel, WAIT_TO_CATCH_UP);
    else
        close_for(channel, outcome, method.id);
    return outcome.code != REPLY_NOT_YET;
}

static void conclude_content(struct channel *channel, struct outcome outcome)
{
    if (outcome.code == REPLY_NOT_YET)
        channel_wait(channel, WAIT_FOR_PROGRESS);
    else if (outcome.code)
        close_for(channel, outcome,
                  outcome.code == REPLY_INTERNAL_ERROR ? 0 : AMQP_BASIC_PUBLISH_METHOD);
}

bool channel_take_frame(struct connection *connection, struct frame frame)
{
    struct channel *channel = channel_find(connection, frame.channel);
    if (channel && channel->is_waiting)
        return false;
    if (channel && !channel->session)
        take_frame_while_closing(channel, frame);
    else if (channel && channel->content.state != EXPECTS_METHOD)
        conclude_content(channel, content_continue(channel, frame));
    else if (frame.type == FRAME_METHOD)
        return take_method(connection, channel, frame);
    else if (!channel || !content_tolerates(&channel->content, frame))
        connection_fail(
            connection,
            refuse(REPLY_UNEXPECTED_FRAME, "expected method frame, got non method frame instead"),
            0);
    return true;
}

void channel_take_late_frame(struct connection *connection, struct frame frame)
{
    uint32_t id = frame_method_id(frame);
    if (connection->state == CONNECTION_STOPPING &&
        (id == AMQP_BASIC_ACK_METHOD || id == AMQP_BASIC_NACK_METHOD ||
         id == AMQP_BASIC_REJECT_METHOD))
        channel_take_frame(connection, frame);
}

/* The frames may close the channel and open another of its number, so each is looked up anew. */
static void replay(struct connection *connection, struct buffer frames, size_t start)
{
    while (start < frames.size) {
        struct frame frame = frame_at(frames.data + start);
        if (connection->state >= CONNECTION_STOPPING) {
            channel_take_late_frame(connection, frame);
        } else if (!channel_take_frame(connection, frame)) {
            struct channel *channel = channel_find(connection, frame.channel);
            channel->deferred = frames;
            channel->deferred_start = start;
            connection->holding.deferred += frames.size - start;
            return;
        }
        start += frame_bytes(frame).size;
    }
    buffer_free(&frames);
}

static void send_held_reply(struct channel *channel)
{
    confirms_flush(channel->session);
    buffer_add(&channel->connection->output.open, buffer_bytes(&channel->held_reply));
    buffer_free(&channel->held_reply);
    connection_note_output(channel->connection, false);
}

void channel_resume(struct channel *channel, struct outcome error)
{
    struct connection *connection = channel->connection;
    size_t start;
    struct buffer frames = channel_take_deferred(channel, &start);
    channel->is_waiting = false;
    if (error.code)
        close_for(channel, error, 0);
    else if (channel->held_reply.size)
        send_held_reply(channel);
    else if (channel->content.state == CONTENT_COMPLETE)
        conclude_content(channel, content_publish(channel));
    replay(connection, frames, start);
}
