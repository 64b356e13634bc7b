#include "admin/calls/access.h"

#include "broker/session/access.h"

typedef struct outcome access_fn(const struct client *client, enum access access,
                                 struct bytes name);

static struct outcome ask(const struct call *call, access_fn *rule, enum access access,
                          struct bytes name)
{
    struct client client = {.vhost = call_vhost(call),
                            .user =
                                call->is_trusted ? NULL : user_find(call->broker, call->user_name)};
    if (!client.user && !call->is_trusted)
        return refuse(REPLY_ACCESS_REFUSED, "the user has been deleted");
    client.grant = client.user ? grant_find(client.user, client.vhost->name) : NULL;
    return rule(&client, access, name);
}

bool call_may_access(const struct call *call, enum access access, struct bytes queue_name)
{
    struct outcome outcome = ask(call, access_queue, access, queue_name);
    free(outcome.text);
    return !outcome.code;
}

static bool check(struct call *call, int status, struct outcome outcome)
{
    if (outcome.code)
        call_refuse(call, status, outcome.text);
    free(outcome.text);
    return !outcome.code;
}

bool call_check_access(struct call *call, enum access access, struct bytes queue_name)
{
    return check(call, HTTP_UNAUTHORIZED, ask(call, access_queue, access, queue_name));
}

bool call_check_exchange_access(struct call *call, enum access access, struct bytes name)
{
    return check(call, HTTP_UNAUTHORIZED, ask(call, access_exchange, access, name));
}

struct queue *call_find_queue(struct call *call, struct bytes name, enum access access)
{
    if (!call_check_access(call, access, name))
        return NULL;
    struct queue *queue = vhost_find_visible_queue(call_vhost(call), name);
    if (!queue)
        check(call, HTTP_NOTFOUND, not_found("queue", name, call_vhost(call)));
    else if (queue->owner)
        check(call, HTTP_BADREQUEST, resource_locked(queue));
    else if (queue->is_stored && queue->journal->is_stalled)
        call_refuse(call, HTTP_SERVUNAVAIL, OUTAGE_REASON);
    else
        return queue;
    return NULL;
}
