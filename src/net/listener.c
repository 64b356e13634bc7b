#include "net/listener.h"

#include <errno.h>
#include <event2/listener.h>
#include <unistd.h>

#include "base/address.h"
#include "net/link.h"

enum { ACCEPT_PAUSE_MS = 200, MOST_HANDSHAKES = 1024, REPORT_AGAIN_MS = 1000 };

struct listener {
    struct links links;
    struct list ports;
    int64_t reported_at;
};

struct port {
    struct list link;
    struct listener *listener;
    const struct tls *tls;
    struct evconnlistener *accepting;
    struct timer pause;
};

static struct clock *clock_of(const struct listener *listener)
{
    return &listener->links.server->broker->clock;
}

static void report_refusal(struct listener *listener, const char *cause)
{
    int64_t now = clock_refresh(clock_of(listener));
    if (now - listener->reported_at < REPORT_AGAIN_MS)
        return;
    listener->reported_at = now;
    log_error("cannot accept a connection: %s", cause);
}

static void on_accept(struct evconnlistener *accepting, evutil_socket_t socket,
                      struct sockaddr *address, int size, void *context)
{
    (void)accepting;
    (void)size;
    struct port *port = context;
    struct links *links = &port->listener->links;
    const char *cause = NULL;
    if (descriptor_is_reserved(socket, KEPT_FROM_AMQP))
        cause = "too many open files; raise the limit, as with ulimit -n";
    else if (links->count >= links->server->settings.connections + MOST_HANDSHAKES)
        cause = "far more than --max-connections are being made";
    if (cause) {
        close(socket);
        report_refusal(port->listener, cause);
    } else {
        link_open(links, socket, address, port->tls);
    }
}

/* With no descriptor left, the socket would stay readable and the loop would spin. */
static void on_accept_error(struct evconnlistener *accepting, void *context)
{
    struct port *port = context;
    report_refusal(port->listener, strerror(errno));
    evconnlistener_disable(accepting);
    struct clock *clock = clock_of(port->listener);
    timer_set(clock, &port->pause, clock->now + ACCEPT_PAUSE_MS);
}

static void on_pause_ended(struct timer *timer)
{
    evconnlistener_enable(CONTAINER_OF(timer, struct port, pause)->accepting);
}

struct listener *listener_create(struct event_base *base, struct amqp_server *server)
{
    struct listener *listener = allocate_zeroed(sizeof *listener);
    links_init(&listener->links, base, server);
    list_init(&listener->ports);
    return listener;
}

void listener_add_port(struct listener *listener, int socket, const struct tls *tls)
{
    struct port *port = allocate(sizeof *port);
    *port = (struct port){.listener = listener, .tls = tls, .pause.fire = on_pause_ended};
    port->accepting = evconnlistener_new(listener->links.base, on_accept, port,
                                         LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, 0, socket);
    evconnlistener_set_error_cb(port->accepting, on_accept_error);
    list_append(&listener->ports, &port->link);
}

bool listener_flush(struct listener *listener)
{
    return links_flush(&listener->links);
}

static void stop_accepting(struct listener *listener)
{
    for (struct port *port; (port = LIST_POP(&listener->ports, struct port, link));) {
        timer_cancel(clock_of(listener), &port->pause);
        evconnlistener_free(port->accepting);
        free(port);
    }
}

void listener_shut_down(struct listener *listener)
{
    stop_accepting(listener);
    links_shut_down(&listener->links);
}

struct links *listener_links(struct listener *listener)
{
    return &listener->links;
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
