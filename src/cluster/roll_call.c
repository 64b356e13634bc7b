#include "cluster/roll_call.h"

#include <event2/bufferevent.h>
#include <event2/event.h>

#include "base/address.h"
#include "base/list.h"
#include "codec/json.h"

enum { PATIENCE_SECONDS = 3 };

struct roll_call {
    struct list callees;
    json_t *answering;
    struct event *end;
    roll_call_done_fn *done;
    void *context;
};

struct callee {
    struct list link;
    struct roll_call *call;
    json_t *server;
    struct bufferevent *socket;
};

static void callee_free(struct callee *callee)
{
    list_remove(&callee->link);
    json_decref(callee->server);
    bufferevent_free(callee->socket);
    free(callee);
}

static void conclude(struct callee *callee, bool has_answered)
{
    struct roll_call *call = callee->call;
    if (has_answered)
        json_array_append(call->answering, callee->server);
    callee_free(callee);
    if (list_is_empty(&call->callees))
        event_active(call->end, EV_TIMEOUT, 0);
}

static void on_input(struct bufferevent *socket, void *context)
{
    (void)socket;
    conclude(context, true);
}

/* A port for TLS answers by closing. */
static void on_event(struct bufferevent *socket, short events, void *context)
{
    (void)socket;
    conclude(context, events & BEV_EVENT_EOF);
}

/* The kernel accepts connections for a frozen server too, so it is given something to answer. */
static void call_server(struct roll_call *call, struct event_base *base, json_t *server)
{
    int socket = address_dial(json_string_value(json_object_get(server, "host")),
                              (uint16_t)json_number_at(server, "port"));
    if (socket < 0)
        return;
    struct callee *callee = allocate(sizeof *callee);
    *callee =
        (struct callee){.call = call,
                        .server = json_incref(server),
                        .socket = bufferevent_socket_new(base, socket, BEV_OPT_CLOSE_ON_FREE)};
    list_append(&call->callees, &callee->link);
    const struct bytes header = BYTES("AMQP\0\0\x09\x01");
    bufferevent_setcb(callee->socket, on_input, NULL, on_event, callee);
    bufferevent_write(callee->socket, header.data, header.size);
    bufferevent_enable(callee->socket, EV_READ);
}

static void on_end(evutil_socket_t socket, short events, void *context)
{
    (void)socket;
    (void)events;
    struct roll_call ended = *(struct roll_call *)context;
    json_incref(ended.answering);
    roll_call_cancel(context);
    ended.done(ended.context, ended.answering);
    json_decref(ended.answering);
}

struct roll_call *roll_call_start(struct event_base *base, json_t *servers, roll_call_done_fn *done,
                                  void *context)
{
    struct roll_call *call = allocate(sizeof *call);
    *call = (struct roll_call){.answering = json_array(),
                               .end = evtimer_new(base, on_end, call),
                               .done = done,
                               .context = context};
    list_init(&call->callees);
    for (size_t i = 0; i < json_array_size(servers); i++)
        call_server(call, base, json_array_get(servers, i));
    evtimer_add(call->end,
                &(struct timeval){.tv_sec = list_is_empty(&call->callees) ? 0 : PATIENCE_SECONDS});
    return call;
}

void roll_call_cancel(struct roll_call *call)
{
    if (!call)
        return;
    list_for_each (callee, &call->callees, struct callee, link)
        callee_free(callee);
    event_free(call->end);
    json_decref(call->answering);
    free(call);
}
