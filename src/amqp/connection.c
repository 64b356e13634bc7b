/* A connection's states, timers and output. input.c splits and dispatches what comes in. */
#include "amqp/connection.h"

#include "amqp/content.h"
#include "base/log.h"

enum {
    POOL_PAGE_SIZE = 4096,
    FINISHING_MS = 30000,
    CLOSING_MS = 3000,
    LINGERING_MS = 1000,
    UNREAD_REPLIES_MAX = 8 << 20,
    CONGESTED_AT = 512 << 10,
    CONGESTED_AT_WHEN_TIGHT = 64 << 10,
};

void amqp_server_init(struct amqp_server *server, struct broker *broker,
                      const struct amqp_settings *settings)
{
    *server = (struct amqp_server){.broker = broker, .settings = *settings};
    allowance_init(&server->allowance);
    init_amqp_pool(&server->pool, POOL_PAGE_SIZE);
}

void amqp_server_free(struct amqp_server *server)
{
    empty_amqp_pool(&server->pool);
}

static struct clock *clock_of(const struct connection *connection)
{
    return &connection->server->broker->clock;
}

static void leave_broker(struct connection *connection)
{
    map_for_each (channel, &connection->channels, struct channel)
        channel_destroy(channel);
    login_cancel(&connection->login);
    if (!connection->client.vhost)
        return;
    client_close(&connection->client);
    connection->server->open_connections--;
}

void connection_enter(struct connection *connection, enum connection_state state)
{
    static const int limits[] = {
        [CONNECTION_FINISHING] = FINISHING_MS,
        [CONNECTION_CLOSING] = CLOSING_MS,
        [CONNECTION_LINGERING] = LINGERING_MS,
        [CONNECTION_STOPPING] = LINGERING_MS,
        [CONNECTION_CLOSED] = 0,
    };
    struct clock *clock = clock_of(connection);
    if ((connection->state == CONNECTION_AWAITS_OWNER) != (state == CONNECTION_AWAITS_OWNER))
        connection->server->seeks_owner(connection->server->cluster, connection,
                                        state == CONNECTION_AWAITS_OWNER);
    connection->state = state;
    if (limits[state])
        timer_set(clock, &connection->state_timer, clock->now + limits[state]);
    else if (state >= CONNECTION_OPEN)
        timer_cancel(clock, &connection->state_timer);

    if (state == CONNECTION_OPEN && connection->heartbeat)
        timer_set(clock, &connection->heartbeat_timer, clock->now + connection->heartbeat * 500L);
    if (state == CONNECTION_FINISHING)
        connection->client.congested = true;
    if (state > CONNECTION_STOPPING) {
        timer_cancel(clock, &connection->heartbeat_timer);
        leave_broker(connection);
    }
    connection->wake(connection->owner);
}

void connection_drop(struct connection *connection, const char *reason)
{
    log_warning("dropped the connection from %s: %s", connection->peer.name, reason);
    connection_enter(connection, CONNECTION_CLOSED);
}

static void on_state_timeout(struct timer *timer)
{
    struct connection *connection = CONTAINER_OF(timer, struct connection, state_timer);
    if (connection->state == CONNECTION_AWAITS_OWNER)
        connection_fail(connection,
                        refuse(REPLY_CONNECTION_FORCED,
                               "no server that can be reached has vhost '%.*s' ready",
                               PRINT_BYTES(connection->vhost_name)),
                        0);
    else if (connection->state < CONNECTION_OPEN)
        connection_drop(connection, "the handshake took too long");
    else if (connection->state == CONNECTION_FINISHING)
        connection_drop(connection, "it closed while blocked; its unconfirmed publishes are lost");
    else
        connection_enter(connection, CONNECTION_CLOSED);
}

static void on_heartbeat_due(struct timer *timer)
{
    struct connection *connection = CONTAINER_OF(timer, struct connection, heartbeat_timer);
    struct clock *clock = clock_of(connection);
    int64_t interval = connection->heartbeat * 1000L;
    if (connection->holding.is_held_back) /* it is we who do not listen */
        connection->heard_at = clock->now;
    if (clock->now - connection->heard_at > 2 * interval + interval / 4) {
        connection->wants_reset = true;
        connection_drop(connection, "missed heartbeats");
        return;
    }
    if (!connection->has_written) {
        frame_add(&connection->output.open, FRAME_HEARTBEAT, 0, 0);
        connection_note_output(connection, false);
    }
    connection->has_written = false;
    timer_set(clock, timer, clock->now + interval / 2);
}

struct connection *connection_create(struct amqp_server *server, const struct peer *peer,
                                     void (*wake)(void *owner), void *owner)
{
    struct connection *connection = allocate(sizeof *connection);
    *connection = (struct connection){
        .server = server,
        .peer = *peer,
        .wake = wake,
        .owner = owner,
        .frame_max = (uint32_t)server->settings.login_bytes,
        .state_timer.fire = on_state_timeout,
        .heartbeat_timer.fire = on_heartbeat_due,
    };
    list_init(&connection->holding.link);
    struct clock *clock = clock_of(connection);
    timer_set(clock, &connection->state_timer, clock->now + server->settings.handshake_ms);
    connection_enter(connection, CONNECTION_AWAITS_HEADER);
    return connection;
}

void connection_destroy(struct connection *connection)
{
    connection_enter(connection, CONNECTION_CLOSED);
    connection->server->broker->meter.used -= connection->metered_output;
    output_free(&connection->output);
    buffer_free(&connection->partial_frame);
    buffer_free(&connection->early_input);
    allowance_leave(connection);
    free(connection->peer.certified_name);
    bytes_free(connection->user_name);
    bytes_free(connection->vhost_name);
    bytes_free(connection->client_properties);
    free(connection);
}

bool connection_wants_input(struct connection *connection)
{
    allowance_review(connection);
    if (connection->state == CONNECTION_FINISHING || connection->state == CONNECTION_AWAITS_OWNER)
        return false;
    return connection->state > CONNECTION_FINISHING ||
           (!connection->holding.is_held_back && connection->reply_bytes < UNREAD_REPLIES_MAX);
}

/* Returns how much output makes the connection congested. */
static size_t meter_output(struct connection *connection)
{
    struct meter *meter = &connection->server->broker->meter;
    meter->used -= connection->metered_output;
    connection->metered_output = output_size(&connection->output);
    meter->used += connection->metered_output;
    return memory_is_tight(meter) ? CONGESTED_AT_WHEN_TIGHT : CONGESTED_AT;
}

void connection_note_output(struct connection *connection, bool is_delivery)
{
    size_t before = connection->metered_output;
    if (meter_output(connection) <= connection->metered_output)
        connection->client.congested = true;
    if (!is_delivery)
        connection->reply_bytes += connection->metered_output - before;
    connection->has_written = true;
    connection->wake(connection->owner);
}

void connection_output_drained(struct connection *connection)
{
    size_t congested_at = meter_output(connection);
    if (connection->reply_bytes > connection->metered_output)
        connection->reply_bytes = connection->metered_output;
    if (connection->state == CONNECTION_OPEN && connection->client.congested &&
        connection->metered_output < congested_at / 2)
        client_drained(&connection->client);
}

void connection_send(struct connection *connection, uint16_t channel, uint32_t method,
                     const void *fields)
{
    frame_add_method(&connection->output.open, channel, method, fields);
    connection_note_output(connection, false);
}

void connection_send_close(struct connection *connection, uint16_t channel, struct outcome error,
                           uint32_t cause)
{
    amqp_bytes_t text = amqp_cstring_bytes(error.text);
    uint16_t class_id = (uint16_t)(cause >> 16);
    if (channel)
        connection_send(connection, channel, AMQP_CHANNEL_CLOSE_METHOD,
                        &(amqp_channel_close_t){error.code, text, class_id, (uint16_t)cause});
    else
        connection_send(connection, 0, AMQP_CONNECTION_CLOSE_METHOD,
                        &(amqp_connection_close_t){error.code, text, class_id, (uint16_t)cause});
    free(error.text);
}

void connection_fail(struct connection *connection, struct outcome error, uint32_t cause)
{
    if (connection->state >= CONNECTION_CLOSING) {
        free(error.text);
        return;
    }
    log_write(error.code == REPLY_CONNECTION_FORCED ? LOG_LEVEL_DEBUG : LOG_LEVEL_WARNING,
              "closing the connection from %s: %s", connection->peer.name, error.text);
    connection_enter(connection, CONNECTION_CLOSING);
    connection_send_close(connection, 0, error, cause);
}

static struct outcome shutdown_error(void)
{
    return refuse(REPLY_CONNECTION_FORCED,
                  "broker forced connection closure with reason 'shutdown'");
}

void connection_try_to_finish(struct connection *connection)
{
    bool all_done = true;
    map_for_each (channel, &connection->channels, struct channel) {
        if (!channel_is_done(channel))
            all_done = false;
        else if (connection->farewell != FAREWELL_SHUTDOWN)
            channel_destroy(channel);
    }
    if (!all_done)
        return;
    if (connection->farewell == FAREWELL_SHUTDOWN) {
        map_for_each (channel, &connection->channels, struct channel)
            content_free(channel);
        connection_enter(connection, CONNECTION_STOPPING);
        connection_send_close(connection, 0, shutdown_error(), 0);
        map_for_each (channel, &connection->channels, struct channel)
            if (channel->is_waiting)
                channel_resume(channel); /* for the acks that it had set aside */
    } else if (connection->farewell == FAREWELL_CLOSE_OK) {
        connection_enter(connection, CONNECTION_LINGERING);
        connection_send(connection, 0, AMQP_CONNECTION_CLOSE_OK_METHOD, NULL);
    } else {
        connection_enter(connection, CONNECTION_CLOSED);
    }
}

void connection_finish(struct connection *connection, enum farewell farewell)
{
    connection->farewell = farewell;
    connection_enter(connection, CONNECTION_FINISHING);
    connection_try_to_finish(connection);
}

void connection_input_ended(struct connection *connection)
{
    if (connection->state == CONNECTION_OPEN)
        connection_finish(connection, FAREWELL_NONE);
    else if (connection->state != CONNECTION_FINISHING)
        connection_enter(connection, CONNECTION_CLOSED);
}

void connection_shut_down(struct connection *connection)
{
    if (connection->state < CONNECTION_OPEN)
        connection_enter(connection, CONNECTION_CLOSED);
    else if (connection->state == CONNECTION_OPEN)
        connection_finish(connection, FAREWELL_SHUTDOWN);
}
