#include "cluster/ping.h"

#include <event2/bufferevent.h>
#include <event2/event.h>

#include "base/address.h"
#include "base/list.h"
#include "codec/json.h"

enum { TIMEOUT_SECONDS = 3 };

struct ping {
    struct list attempts;
    json_t *answering;
    struct event *end;
    ping_done_fn *done;
    void *context;
};

struct attempt {
    struct list link;
    struct ping *ping;
    json_t *server;
    struct bufferevent *socket;
};

static void attempt_free(struct attempt *attempt)
{
    list_remove(&attempt->link);
    json_decref(attempt->server);
    bufferevent_free(attempt->socket);
    free(attempt);
}

static void conclude(struct attempt *attempt, bool has_answered)
{
    struct ping *ping = attempt->ping;
    if (has_answered)
        json_array_append(ping->answering, attempt->server);
    attempt_free(attempt);
    if (list_is_empty(&ping->attempts))
        event_active(ping->end, EV_TIMEOUT, 0);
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
static void ping_server(struct ping *ping, struct event_base *base, json_t *server)
{
    int socket = address_dial(json_string_value(json_object_get(server, "host")),
                              (uint16_t)json_number_at(server, "port"));
    if (socket < 0)
        return;
    struct attempt *attempt = allocate(sizeof *attempt);
    *attempt =
        (struct attempt){.ping = ping,
                         .server = json_incref(server),
                         .socket = bufferevent_socket_new(base, socket, BEV_OPT_CLOSE_ON_FREE)};
    list_append(&ping->attempts, &attempt->link);
    const struct bytes header = BYTES("AMQP\0\0\x09\x01");
    bufferevent_setcb(attempt->socket, on_input, NULL, on_event, attempt);
    bufferevent_write(attempt->socket, header.data, header.size);
    bufferevent_enable(attempt->socket, EV_READ);
}

static void on_end(evutil_socket_t socket, short events, void *context)
{
    (void)socket;
    (void)events;
    struct ping ended = *(struct ping *)context;
    json_incref(ended.answering);
    ping_cancel(context);
    ended.done(ended.context, ended.answering);
    json_decref(ended.answering);
}

struct ping *ping_start(struct event_base *base, json_t *servers, ping_done_fn *done, void *context)
{
    struct ping *ping = allocate(sizeof *ping);
    *ping = (struct ping){.answering = json_array(),
                          .end = evtimer_new(base, on_end, ping),
                          .done = done,
                          .context = context};
    list_init(&ping->attempts);
    for (size_t i = 0; i < json_array_size(servers); i++)
        ping_server(ping, base, json_array_get(servers, i));
    evtimer_add(ping->end,
                &(struct timeval){.tv_sec = list_is_empty(&ping->attempts) ? 0 : TIMEOUT_SECONDS});
    return ping;
}

void ping_cancel(struct ping *ping)
{
    if (!ping)
        return;
    list_for_each (attempt, &ping->attempts, struct attempt, link)
        attempt_free(attempt);
    event_free(ping->end);
    json_decref(ping->answering);
    free(ping);
}
