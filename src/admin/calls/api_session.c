#include "admin/calls/api_session.h"

#include "broker/control/close.h"

/* For how long a step may say NOT_YET. A commit is awaited as long as any client's is. */
enum { TIMEOUT_MS = 30000 };

/* Gives back the call, which is still to be answered. */
static struct call *end(struct api_session *api_session)
{
    struct call *call = api_session->call;
    timer_cancel(&call->broker->clock, &api_session->timeout);
    session_close(api_session->session);
    client_end(&api_session->client);
    if (api_session->message)
        message_release(api_session->message);
    buffer_free(&api_session->arguments);
    json_decref(api_session->body);
    free(api_session);
    return call;
}

static void fail(struct api_session *api_session, struct outcome error)
{
    struct call *call = end(api_session);
    const char *reason = outcome_cause(error);
    free(call->location);
    call->location = NULL;
    if (error.code == REPLY_NOT_FOUND)
        call_refuse_as(call, HTTP_NOTFOUND, "not_found", reason);
    else if (error.code == REPLY_ACCESS_REFUSED)
        call_refuse(call, HTTP_UNAUTHORIZED, reason);
    else if (error.code == REPLY_CONNECTION_FORCED || error.code == REPLY_INTERNAL_ERROR)
        call_refuse(call, HTTP_SERVUNAVAIL, reason);
    else
        call_refuse(call, HTTP_BADREQUEST, reason);
    free(error.text);
}

static void advance(struct session *session)
{
    struct api_session *api_session = session->owner;
    if (!api_session->is_done) {
        struct outcome outcome = api_session->step(api_session);
        if (outcome.code > REPLY_NOT_YET) {
            fail(api_session, outcome);
            return;
        }
        if (api_session->is_handed_on) {
            end(api_session);
            return;
        }
        api_session->is_done = !outcome.code;
        session_set_retrying(session, !api_session->is_done);
    }
    if (api_session->is_done)
        timer_cancel(&session->broker->clock, &api_session->timeout);
    if (!api_session->is_done || !session_is_caught_up(session)) {
        session_wait(session, WAIT_TO_CATCH_UP);
        return;
    }
    if (api_session->is_refused) {
        fail(api_session,
             refuse(REPLY_PRECONDITION_FAILED,
                    "Unable to publish message. Check queue limits, and that PostgreSQL commits."));
        return;
    }
    int status = api_session->status;
    json_t *body = json_incref(api_session->body);
    call_reply(end(api_session), status, body);
}

static void on_timeout(struct timer *timer)
{
    struct api_session *api_session = CONTAINER_OF(timer, struct api_session, timeout);
    fail(api_session,
         refuse(REPLY_INTERNAL_ERROR, "gave up waiting for %s",
                api_session->client.blocked & BLOCKED_BY_MEMORY ? "memory" : "PostgreSQL"));
}

static void on_deliver(struct session *session, const struct delivery *delivery)
{
    struct api_session *api_session = session->owner;
    api_session->delivery = *delivery;
    message_retain(delivery->message);
    if (delivery->receipt)
        api_session->delivery.receipt =
            memcpy(api_session->receipt, delivery->receipt, strlen(delivery->receipt) + 1);
}

static void on_return(struct session *session, struct message *unroutable)
{
    (void)unroutable;
    const struct api_session *api_session = session->owner;
    json_object_set_new(api_session->body, "routed", json_false());
}

/* A confirm comes from inside the broker, where the session may not be closed. */
static void on_confirm(struct session *session, uint64_t tag, bool multiple, bool accepted)
{
    (void)tag;
    (void)multiple;
    struct api_session *api_session = session->owner;
    api_session->is_refused |= !accepted;
}

static void on_block(struct client *client, const char *reason)
{
    (void)client;
    (void)reason;
}

static void on_fail(struct session *session, struct outcome error)
{
    fail(session->owner, error);
}

static void on_force_close(struct client *client, struct outcome error)
{
    fail(CONTAINER_OF(client, struct api_session, client), error);
}

/* It has no consumer to cancel. */
static const struct client_events api_session_events = {
    .deliver = on_deliver,
    .return_message = on_return,
    .confirm = on_confirm,
    .block = on_block,
    .resume = advance,
    .fail = on_fail,
    .force_close = on_force_close,
};

void api_session_run(struct call *call, api_step_fn *step)
{
    struct broker *broker = call->broker;
    struct vhost *vhost = call_vhost(call);
    if (vhost->is_being_deleted) {
        call_refuse(call, HTTP_NOTFOUND, "vhost_not_found");
        return;
    }
    if (vhost->journal->is_stalled || vhost->is_closing_clients || broker->stopping) {
        call_refuse(call, HTTP_SERVUNAVAIL,
                    broker->stopping ? "the server is stopping" : OUTAGE_REASON);
        return;
    }
    struct api_session *api_session = allocate(sizeof *api_session);
    *api_session = (struct api_session){
        .call = call, .step = step, .status = HTTP_NOCONTENT, .timeout.fire = on_timeout};
    client_open(&api_session->client, &api_session_events, vhost,
                call->is_trusted ? NULL : user_find(broker, call->user_name));
    api_session->client.acts_for = call->user_name;
    api_session->client.is_import = call->is_trusted;
    api_session->session = session_open(&api_session->client, api_session);
    timer_set(&broker->clock, &api_session->timeout, broker->clock.now + TIMEOUT_MS);
    advance(api_session->session);
}
