#include "broker/transfer/history_replay.h"

#include "broker/exchange/history.h"
#include "broker/exchange/router.h"
#include "broker/transfer/dispatch.h"

enum { COPY_WEIGHT = 128 }; /* about what a message takes in each queue that it reaches */

static size_t count_of(const struct exchange *source)
{
    return source->history ? source->history->messages.count : 0;
}

static struct message *message_at(const struct exchange *source, size_t index)
{
    return history_at(source->history, index)->message;
}

static struct dispatch dispatch_for(struct session *session)
{
    return (struct dispatch){
        .journal = session->journal, .vhost = session->client->vhost, .session = session};
}

struct outcome history_replay_check_room(struct session *session, const struct exchange *source,
                                         struct target *target)
{
    struct dispatch dispatch = dispatch_for(session);
    struct route *route = session->broker->route;
    size_t copies = 0;
    for (size_t i = 0; i < count_of(source); i++) {
        route_to_target(route, target, message_at(source, i));
        copies += route->count + route->delayer_count;
        if (copies > session->broker->meter.limit / 2 / COPY_WEIGHT)
            return refuse(REPLY_PRECONDITION_FAILED,
                          "the history of " RESOURCE " would reach too many queues at once for "
                          "--memory-limit",
                          PRINT_EXCHANGE(source));
        TRY(publisher_check_room(&dispatch, route, message_at(source, i)));
    }
    return DONE;
}

void history_replay(struct session *session, const struct exchange *source, struct target *target)
{
    size_t count = count_of(source);
    if (!count)
        return;
    /* A copy, since a message that reaches any history may push others out of this one. */
    struct message **messages = allocate(count * sizeof(struct message *));
    for (size_t i = 0; i < count; i++)
        messages[i] = message_retain(message_at(source, i));
    struct dispatch dispatch = dispatch_for(session);
    struct route *route = session->broker->route;
    for (size_t i = 0; i < count; i++) {
        route_to_target(route, target, messages[i]);
        dispatch_message(&dispatch, route, messages[i]);
        message_release(messages[i]);
    }
    free(messages);
}
