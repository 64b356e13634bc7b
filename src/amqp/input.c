#include "amqp/input.h"

#include "amqp/allowance.h"
#include "amqp/channel_input.h"
#include "amqp/connection_state.h"
#include "amqp/extensions.h"
#include "amqp/finish.h"
#include "amqp/handshake.h"

enum { PROTOCOL_HEADER_SIZE = 8, UNREAD_REPLIES_MAX = 8 << 20 };

#define FRAME_SUMMARY "type %u, all octets = <<%zu bytes>>"

static void fail_frame(struct connection *connection, struct outcome error, uint32_t cause)
{
    if (connection->state >= CONNECTION_AWAITS_OPEN) {
        connection_fail(connection, error, cause);
        return;
    }
    connection_drop(connection, error.text);
    free(error.text);
}

/* After an error in the framing itself, no close-ok could be recognised. */
static void fail_stream(struct connection *connection, struct outcome error)
{
    fail_frame(connection, error, 0);
    if (connection->state == CONNECTION_CLOSING)
        connection_enter(connection, CONNECTION_LINGERING);
}

static struct outcome on_control_method(struct connection *connection, const struct method *method)
{
    if (method->id == AMQP_CONNECTION_CLOSE_METHOD) {
        connection_finish(connection, FINISH_WITH_CLOSE_OK);
        return DONE;
    }
    if (connection->state < CONNECTION_OPEN)
        return handshake_continue(connection, method);
    /* As with RabbitMQ's own users, a password is checked only at the login. */
    if (method->id == UPDATE_SECRET_METHOD) {
        write_u32(frame_add(&connection->output.open, FRAME_METHOD, 0, sizeof method->id),
                  UPDATE_SECRET_OK_METHOD);
        connection_note_output(connection, false);
        return DONE;
    }
    return refuse(REPLY_CHANNEL_ERROR, "unexpected method in connection state running");
}

static void take_control_frame(struct connection *connection, struct frame frame)
{
    if (frame.type == FRAME_HEARTBEAT)
        return;
    if (frame.type != FRAME_METHOD) {
        fail_frame(connection,
                   refuse(REPLY_UNEXPECTED_FRAME, FRAME_SUMMARY, frame.type, frame.payload.size),
                   0);
        return;
    }
    struct amqp_server *server = connection->server;
    struct method method;
    struct outcome outcome =
        method_decode(frame.payload, server->broker->limits.table_depth, &server->pool, &method);
    if (!outcome.code)
        outcome = on_control_method(connection, &method);
    recycle_amqp_pool(&server->pool);
    if (outcome.code)
        fail_frame(connection, outcome, method.id);
}

static void take_frame_while_closing(struct connection *connection, struct frame frame)
{
    uint32_t id = frame_method_id(frame);
    if (frame.channel) {
        channel_take_late_frame(connection, frame);
        return;
    }
    if (id == AMQP_CONNECTION_CLOSE_METHOD)
        connection_send(connection, 0, AMQP_CONNECTION_CLOSE_OK_METHOD, NULL);
    if (id == AMQP_CONNECTION_CLOSE_METHOD || id == AMQP_CONNECTION_CLOSE_OK_METHOD)
        connection_enter(connection, CONNECTION_CLOSED);
}

/* False if the frame's channel is waiting, and has not taken it. */
static bool take_frame(struct connection *connection, struct frame frame)
{
    bool is_known = frame.type == FRAME_HEARTBEAT || (frame.type && frame.type <= FRAME_BODY);
    if (connection->state >= CONNECTION_STOPPING)
        take_frame_while_closing(connection, frame);
    else if (!is_known)
        fail_frame(connection,
                   refuse(REPLY_FRAME_ERROR, FRAME_SUMMARY ": unknown_frame", frame.type,
                          frame.payload.size),
                   0);
    else if (frame.channel == 0)
        take_control_frame(connection, frame);
    else if (frame.type == FRAME_HEARTBEAT)
        fail_frame(connection, refuse(REPLY_UNEXPECTED_FRAME, "type 8, all octets = <<>>"), 0);
    else if (connection->state < CONNECTION_OPEN)
        connection_drop(connection, "it used a channel before the handshake was done");
    else
        return channel_take_frame(connection, frame);
    return true;
}

static bool may_send_before_login(struct connection *connection, size_t size)
{
    connection->login_bytes += size;
    if (connection->login_bytes <= connection->server->settings.login_bytes + FRAME_OVERHEAD)
        return true;
    connection_drop(connection, "it sent more than --max-login-size before it had logged in");
    return false;
}

static void take_unit(struct connection *connection, struct bytes unit)
{
    if (connection->state == CONNECTION_AWAITS_HEADER) {
        handshake_begin(connection, unit);
        return;
    }
    if (connection->state == CONNECTION_AWAITS_START_OK &&
        !may_send_before_login(connection, unit.size))
        return;
    struct frame frame = frame_at(unit.data);
    uint8_t end = unit.data[unit.size - 1];
    if (end != FRAME_END)
        fail_stream(connection,
                    refuse(REPLY_FRAME_ERROR, FRAME_SUMMARY ": {invalid_frame_end_marker,%u}",
                           frame.type, frame.payload.size, end));
    else if (!take_frame(connection, frame))
        channel_defer(connection, frame);
}

static bool is_allowed_large_header(const struct connection *connection, struct frame frame)
{
    return connection->sends_large_headers && frame.type == FRAME_HEADER &&
           frame.payload.size <= LARGE_HEADER_MAX;
}

/* The size of the protocol header or frame that `start` begins, as far as it shows. 0 after closing
 * the connection for a frame that is too large. */
static size_t unit_size(struct connection *connection, struct bytes start)
{
    if (connection->state == CONNECTION_AWAITS_HEADER)
        return PROTOCOL_HEADER_SIZE;
    if (start.size < FRAME_PREFIX_SIZE)
        return FRAME_PREFIX_SIZE;
    struct frame frame = frame_at(start.data);
    /* As RabbitMQ does, allow a payload of frame_max, which leaves no room for the envelope. */
    if (frame.payload.size <= connection->frame_max || is_allowed_large_header(connection, frame))
        return frame.payload.size + FRAME_OVERHEAD;
    fail_stream(connection,
                refuse(REPLY_FRAME_ERROR, "type %u, all octets = <<>>: {frame_too_large,%zu,%u}",
                       frame.type, frame.payload.size, connection->frame_max - FRAME_OVERHEAD));
    return 0;
}

static bool is_listening(const struct connection *connection)
{
    return connection->state != CONNECTION_FINISHING && connection->state <= CONNECTION_CLOSING;
}

/* Moves input to the unit that an earlier read began, and takes that unit if it is then whole. */
static void continue_partial(struct connection *connection, struct bytes *input)
{
    struct buffer *partial = &connection->partial_frame;
    for (size_t size; (size = unit_size(connection, buffer_bytes(partial)));) {
        size_t missing = size - partial->size;
        if (missing == 0) {
            take_unit(connection, buffer_bytes(partial));
            buffer_free(partial);
            return;
        }
        struct bytes part;
        if (input->size == 0)
            return;
        take_bytes(input, missing < input->size ? missing : input->size, &part);
        buffer_add(partial, part);
    }
}

void connection_receive(struct connection *connection, struct bytes input)
{
    connection->heard_at = clock_refresh(&connection->server->broker->clock);
    allowance_note_input(connection, input.size);
    while (input.size && is_listening(connection)) {
        if (connection->state == CONNECTION_AWAITS_VERDICT ||
            connection->state == CONNECTION_AWAITS_OWNER) {
            if (connection->state == CONNECTION_AWAITS_OWNER ||
                may_send_before_login(connection, input.size))
                buffer_add(&connection->early_input, input);
            break;
        }
        size_t size = connection->partial_frame.size ? SIZE_MAX : unit_size(connection, input);
        struct bytes unit;
        if (size && take_bytes(&input, size, &unit))
            take_unit(connection, unit);
        else if (size)
            continue_partial(connection, &input);
    }
    allowance_review(connection);
    connection->wake(connection->owner);
}

void connection_resume_input(struct connection *connection)
{
    struct buffer early = connection->early_input;
    connection->early_input = (struct buffer){0};
    connection_receive(connection, buffer_bytes(&early));
    buffer_free(&early);
}

bool connection_wants_input(struct connection *connection)
{
    allowance_review(connection);
    if (connection->state == CONNECTION_FINISHING || connection->state == CONNECTION_AWAITS_OWNER)
        return false;
    return connection->state > CONNECTION_FINISHING ||
           (!connection->holding.is_held_back && connection->reply_bytes < UNREAD_REPLIES_MAX);
}
