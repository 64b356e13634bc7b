#include "amqp/channel_close.h"

#include "amqp/audit.h"
#include "amqp/content.h"
#include "broker/control/close.h"

void channel_end_session(struct channel *channel)
{
    if (!channel->session)
        return;
    audit_channel(channel->session, "channel.closed");
    session_close(channel->session);
    channel->session = NULL;
    content_free(channel);
    buffer_free(&channel->held_reply);
    channel->is_waiting = false;
}

void channel_destroy(struct channel *channel)
{
    channel_end_session(channel);
    size_t start;
    free(channel_take_deferred(channel, &start).data);
    channel->connection->last_channel = NULL;
    map_remove(&channel->connection->channels, &channel->node);
    bytes_free(channel->last_queue);
    free(channel);
}
