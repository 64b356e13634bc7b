#include "amqp/connection_lifecycle.h"

#include "amqp/allowance.h"
#include "amqp/connection_state.h"
#include "amqp/handshake.h"
#include "amqp/input.h"

enum { POOL_PAGE_SIZE = 4096 };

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
    struct clock *clock = connection_clock(connection);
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

static void on_verdict(struct login *login, bool is_accepted)
{
    struct connection *connection = CONTAINER_OF(login, struct connection, login);
    handshake_conclude_login(connection, is_accepted);
    connection_resume_input(connection);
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
        .login.done = on_verdict,
        .state_timer.fire = on_state_timeout,
        .heartbeat_timer.fire = on_heartbeat_due,
    };
    list_init(&connection->holding.link);
    struct clock *clock = connection_clock(connection);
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
    free(connection->traffic);
    sample_log_free(&connection->samples);
    free(connection->peer.certified_name);
    json_decref(connection->peer.tls_details);
    bytes_free(connection->user_name);
    bytes_free(connection->vhost_name);
    bytes_free(connection->client_properties);
    free(connection);
}
