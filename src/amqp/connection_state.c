#include "amqp/connection_state.h"

#include "amqp/audit.h"
#include "amqp/channel_close.h"
#include "base/log.h"
#include "broker/control/close.h"

enum { FINISHING_MS = 30000, CLOSING_MS = 3000, LINGERING_MS = 1000 };

static void leave_broker(struct connection *connection)
{
    map_for_each (channel, &connection->channels, struct channel)
        channel_destroy(channel);
    login_cancel(&connection->login);
    if (!connection->client.vhost)
        return;
    audit_connection(connection, "connection.closed");
    client_end(&connection->client);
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
    struct clock *clock = connection_clock(connection);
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
