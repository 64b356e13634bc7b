#include "net/listener.h"

#include <errno.h>
#include <event2/listener.h>

#include "base/log.h"
#include "net/link.h"

struct listener {
    struct links links;
    struct evconnlistener *accepting;
    struct timer pause;
};

enum { ACCEPT_PAUSE_MS = 200 };

static void on_accept(struct evconnlistener *accepting, evutil_socket_t socket,
                      struct sockaddr *address, int size, void *context)
{
    (void)accepting;
    struct listener *listener = context;
    link_open(&listener->links, socket, address, (socklen_t)size);
}

/* With no descriptor left, the socket would stay readable and the loop would spin. */
static void on_accept_error(struct evconnlistener *accepting, void *context)
{
    struct listener *listener = context;
    log_error("cannot accept a connection: %s", strerror(errno));
    evconnlistener_disable(accepting);
    struct clock *clock = &listener->links.server->broker->clock;
    timer_set(clock, &listener->pause, clock->now + ACCEPT_PAUSE_MS);
}

static void on_pause_ended(struct timer *timer)
{
    evconnlistener_enable(CONTAINER_OF(timer, struct listener, pause)->accepting);
}

struct listener *listener_start(struct event_base *base, int socket, struct amqp_server *server)
{
    struct listener *listener = allocate_zeroed(sizeof *listener);
    links_init(&listener->links, base, server);
    listener->pause.fire = on_pause_ended;
    listener->accepting = evconnlistener_new(
        base, on_accept, listener, LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, 0, socket);
    evconnlistener_set_error_cb(listener->accepting, on_accept_error);
    return listener;
}

void listener_flush(struct listener *listener)
{
    links_flush(&listener->links);
}

static void stop_accepting(struct listener *listener)
{
    timer_cancel(&listener->links.server->broker->clock, &listener->pause);
    if (listener->accepting)
        evconnlistener_free(listener->accepting);
    listener->accepting = NULL;
}

void listener_shut_down(struct listener *listener)
{
    stop_accepting(listener);
    links_shut_down(&listener->links);
}

bool listener_has_connections(const struct listener *listener)
{
    return !list_is_empty(&listener->links.all);
}

void listener_destroy(struct listener *listener)
{
    stop_accepting(listener);
    links_free(&listener->links);
    free(listener);
}
