#include "amqp/finish.h"

#include "amqp/channel_close.h"
#include "amqp/channel_input.h"
#include "amqp/connection_state.h"
#include "amqp/content.h"
#include "broker/session/confirm.h"

/* Whether all that the client sent has taken effect. If not, the channel is resumed later. */
static bool channel_is_done(struct channel *channel)
{
    struct session *session = channel->session;
    if (!session)
        return true;
    /* We do not wait to stop for a publish that is blocked: it has not been confirmed. */
    bool gives_up = channel->connection->finish_with == FINISH_WITH_SHUTDOWN &&
                    session->client->blocked && !channel->held_reply.size;
    if (channel->is_waiting && !gives_up)
        return false;
    if (channel->connection->finish_with != FINISH_WITH_NOTHING && !session_is_caught_up(session)) {
        channel_wait(channel, WAIT_TO_CATCH_UP);
        return false;
    }
    confirms_flush(session);
    return true;
}

static struct outcome shutdown_error(void)
{
    return refuse(REPLY_CONNECTION_FORCED,
                  "broker forced connection closure with reason 'shutdown'");
}

static void take_deferred_acks(struct connection *connection)
{
    map_for_each (channel, &connection->channels, struct channel) {
        if (channel->is_waiting)
            channel_resume(channel, DONE);
        if (connection->state != CONNECTION_STOPPING) /* an error has destroyed all channels */
            return;
    }
}

void connection_try_to_finish(struct connection *connection)
{
    bool all_done = true;
    map_for_each (channel, &connection->channels, struct channel) {
        if (!channel_is_done(channel))
            all_done = false;
        else if (connection->finish_with != FINISH_WITH_SHUTDOWN)
            channel_destroy(channel);
    }
    if (!all_done)
        return;
    if (connection->finish_with == FINISH_WITH_SHUTDOWN) {
        map_for_each (channel, &connection->channels, struct channel)
            content_free(channel);
        connection_enter(connection, CONNECTION_STOPPING);
        connection_send_close(connection, 0, shutdown_error(), 0);
        take_deferred_acks(connection);
    } else if (connection->finish_with == FINISH_WITH_CLOSE_OK) {
        connection_enter(connection, CONNECTION_LINGERING);
        connection_send(connection, 0, AMQP_CONNECTION_CLOSE_OK_METHOD, NULL);
    } else {
        connection_enter(connection, CONNECTION_CLOSED);
    }
}

void connection_finish(struct connection *connection, enum finish_with finish_with)
{
    connection->finish_with = finish_with;
    connection_enter(connection, CONNECTION_FINISHING);
    connection_try_to_finish(connection);
}

void connection_input_ended(struct connection *connection)
{
    if (connection->state == CONNECTION_OPEN)
        connection_finish(connection, FINISH_WITH_NOTHING);
    else if (connection->state != CONNECTION_FINISHING)
        connection_enter(connection, CONNECTION_CLOSED);
}

void connection_shut_down(struct connection *connection)
{
    if (connection->state < CONNECTION_OPEN)
        connection_enter(connection, CONNECTION_CLOSED);
    else if (connection->state == CONNECTION_OPEN)
        connection_finish(connection, FINISH_WITH_SHUTDOWN);
}
