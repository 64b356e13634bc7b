#include "admin/api/message_actions.h"

#include "admin/calls/api_session.h"
#include "admin/calls/resources.h"
#include "broker/action/action.h"
#include "broker/session/access.h"

#define MESSAGES "/api/pgque/queues/{vhost}/{name}/messages"

/* A message reaches one queue by name through the default exchange. */
static struct outcome start(struct api_session *api_session, enum action_verb verb)
{
    struct call *call = api_session->call;
    struct action_order order = {
        .verb = verb, .body = call->body, .done = call_reply_report, .context = call};
    TRY(topology_find_queue(api_session->session, queue_name_in_path(call, 1), &order.source));
    if (verb != ACTION_REMOVE)
        TRY(access_exchange(&api_session->client, ACCESS_WRITE, NO_BYTES));
    TRY(action_start(&order));
    api_session->is_handed_on = true;
    return DONE;
}

static struct outcome start_removal(struct api_session *api_session)
{
    return start(api_session, ACTION_REMOVE);
}

static struct outcome start_move(struct api_session *api_session)
{
    return start(api_session, ACTION_MOVE);
}

static struct outcome start_return(struct api_session *api_session)
{
    return start(api_session, ACTION_RETURN);
}

static struct outcome start_replay(struct api_session *api_session)
{
    return start(api_session, ACTION_REPLAY);
}

static void post_remove(struct call *call)
{
    api_session_run(call, start_removal);
}

static void post_move(struct call *call)
{
    api_session_run(call, start_move);
}

static void post_return(struct call *call)
{
    api_session_run(call, start_return);
}

static void post_replay(struct call *call)
{
    api_session_run(call, start_replay);
}

const struct api_route message_action_routes[] = {
    {EVHTTP_REQ_POST, MESSAGES "/remove", TAG_MANAGEMENT, post_remove},
    {EVHTTP_REQ_POST, MESSAGES "/move", TAG_MANAGEMENT, post_move},
    {EVHTTP_REQ_POST, MESSAGES "/return", TAG_MANAGEMENT, post_return},
    {EVHTTP_REQ_POST, MESSAGES "/replay", TAG_MANAGEMENT, post_replay},
    {0},
};
