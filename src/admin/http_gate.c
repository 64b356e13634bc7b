#include "admin/http_gate.h"

#include <errno.h>
#include <event2/event.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/address.h"
#include "base/log.h"
#include "base/memory.h"

enum { REVIEW_MICROSECONDS = 500000 };

struct http_gate {
    struct evconnlistener *listener;
    struct event *review; /* periodic, since libevent tells on_accept_error nothing of ours */
};

static bool has_spare_descriptor(const struct http_gate *gate)
{
    int next = fcntl(evconnlistener_get_fd(gate->listener), F_DUPFD_CLOEXEC, 0);
    if (next < 0)
        return false;
    close(next);
    return !descriptor_is_reserved(next, KEPT_FROM_HTTP);
}

/* The only hook that evhttp has for a new connection. NULL has it make its usual buffer. */
static struct bufferevent *on_accepted(struct event_base *base, void *context)
{
    (void)base;
    struct http_gate *gate = context;
    if (!has_spare_descriptor(gate)) {
        log_error("HTTP connections wait: too many open files; raise the limit, as with ulimit -n");
        evconnlistener_disable(gate->listener);
    }
    return NULL;
}

/* The socket would stay readable, and the loop would spin. */
static void on_accept_error(struct evconnlistener *listener, void *http)
{
    (void)http;
    log_error("cannot accept an HTTP connection: %s", strerror(errno));
    evconnlistener_disable(listener);
}

static void on_review_due(evutil_socket_t unused, short events, void *context)
{
    (void)unused;
    (void)events;
    struct http_gate *gate = context;
    if (has_spare_descriptor(gate))
        evconnlistener_enable(gate->listener);
}

struct http_gate *http_gate_create(struct evhttp *http, struct evconnlistener *listener)
{
    struct http_gate *gate = allocate(sizeof *gate);
    gate->listener = listener;
    gate->review =
        event_new(evconnlistener_get_base(listener), -1, EV_PERSIST, on_review_due, gate);
    event_add(gate->review, &(struct timeval){.tv_usec = REVIEW_MICROSECONDS});
    evconnlistener_set_error_cb(listener, on_accept_error);
    evhttp_set_bevcb(http, on_accepted, gate);
    return gate;
}

void http_gate_destroy(struct http_gate *gate)
{
    if (!gate)
        return;
    event_free(gate->review);
    free(gate);
}
