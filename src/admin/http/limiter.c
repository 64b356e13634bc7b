#include "admin/http/limiter.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/bufferevent_ssl.h>
#include <event2/event.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/address.h"
#include "base/list.h"

enum {
    REVIEW_MICROSECONDS = 500000,
    MOST_CONNECTIONS = 512,
    PROXY_HEADER_SECONDS = 10,
    ROOM_BESIDE_ONE_BODY = 16 << 20,
    PIECE_COST = 64, /* a parsed header takes more memory than its text */
};

struct http_limiter {
    struct event *review; /* periodic, since libevent tells on_accept_error nothing of ours */
    struct list ports;
    struct list connections; /* the one that has gone longest without a request comes first */
    size_t connection_count;
    size_t held;
    size_t most_held;
    const struct networks *proxies;
    bool has_warned; /* since the last review */
};

struct port {
    struct list link;
    struct http_limiter *limiter;
    struct evconnlistener *listener;
    const struct tls *tls;
};

struct http_connection {
    struct list link; /* in no list once it is being closed */
    struct http_limiter *limiter;
    struct bufferevent *stream;
    size_t held;
    bool is_served;
    struct peer peer;

    /* While a proxy's header is due. `stream` does not read meanwhile. */
    struct event *header_readable;
    struct event *header_overdue;
    struct proxy_reader proxy_reader;

    void (*closed)(void *context); /* while it is suspended */
    void *context;
};

static bool has_spare_descriptor(const struct port *port)
{
    int next = fcntl(evconnlistener_get_fd(port->listener), F_DUPFD_CLOEXEC, 0);
    if (next < 0)
        return false;
    close(next);
    return !descriptor_is_reserved(next, KEPT_FROM_HTTP);
}

static void set_held(struct http_connection *connection, size_t held)
{
    if (!list_is_linked(&connection->link))
        return;
    connection->limiter->held += held - connection->held;
    connection->held = held;
}

static void forget(struct http_connection *connection)
{
    set_held(connection, 0);
    connection->limiter->connection_count -= list_is_linked(&connection->link);
    list_remove(&connection->link);
}

static void stop_awaiting_header(struct http_connection *connection)
{
    if (!connection->header_readable)
        return;
    event_free(connection->header_readable);
    event_free(connection->header_overdue);
    connection->header_readable = connection->header_overdue = NULL;
}

/* evhttp closes the connection later in this loop turn. */
static void close_soon(struct http_connection *connection)
{
    stop_awaiting_header(connection);
    forget(connection);
    bufferevent_disable(connection->stream, EV_READ);
    bufferevent_trigger_event(connection->stream, BEV_EVENT_READING | BEV_EVENT_ERROR,
                              BEV_TRIG_DEFER_CALLBACKS);
}

static void close_early(struct http_connection *connection, const char *reason)
{
    if (!connection->limiter->has_warned)
        log_warning("closed an HTTP connection: %s", reason);
    connection->limiter->has_warned = true;
    close_soon(connection);
}

static void on_proxy_header(evutil_socket_t socket, short events, void *context)
{
    struct http_connection *connection = context;
    enum proxy_verdict verdict =
        events & EV_READ
            ? peer_read_proxy_header(&connection->peer, &connection->proxy_reader, socket)
            : PROXY_ABSENT;
    if (verdict == PROXY_ABSENT || verdict == PROXY_MALFORMED) {
        close_early(connection,
                    "it is in --http-proxy-protocol-from, and sent no valid PROXY header");
    } else if (verdict != PROXY_INCOMPLETE) {
        stop_awaiting_header(connection);
        bufferevent_enable(connection->stream, EV_READ);
    } else if (connection->proxy_reader.has_ended) {
        close_soon(connection);
    }
}

static void await_proxy_header(struct http_connection *connection)
{
    struct event_base *base = bufferevent_get_base(connection->stream);
    bufferevent_disable(connection->stream, EV_READ | EV_WRITE);
    connection->header_readable = event_new(base, bufferevent_getfd(connection->stream),
                                            EV_READ | EV_PERSIST, on_proxy_header, connection);
    connection->header_overdue = evtimer_new(base, on_proxy_header, connection);
    event_add(connection->header_readable, NULL);
    evtimer_add(connection->header_overdue, &(struct timeval){.tv_sec = PROXY_HEADER_SECONDS});
}

static void on_input(struct evbuffer *input, const struct evbuffer_cb_info *change, void *context)
{
    (void)input;
    struct http_connection *connection = context;
    struct http_limiter *limiter = connection->limiter;
    set_held(connection, connection->held + change->n_added + (change->n_deleted ? PIECE_COST : 0));
    /* A removal comes from inside evhttp's parser, which may be about to serve the request. */
    while (change->n_added && limiter->held > limiter->most_held &&
           list_is_linked(&connection->link)) {
        struct http_connection *largest = connection;
        list_for_each (other, &limiter->connections, struct http_connection, link)
            if (!other->is_served && other->held > largest->held)
                largest = other;
        close_early(largest,
                    "unanswered requests take too much memory, and its own was the largest");
    }
}

static void on_closed(struct evhttp_connection *closed, void *context)
{
    (void)closed;
    struct http_connection *connection = context;
    evbuffer_remove_cb(bufferevent_get_input(connection->stream), on_input, connection);
    if (connection->closed)
        connection->closed(connection->context);
    stop_awaiting_header(connection);
    forget(connection);
    free(connection);
}

static void make_room(struct http_limiter *limiter)
{
    list_for_each (connection, &limiter->connections, struct http_connection, link) {
        if (limiter->connection_count <= MOST_CONNECTIONS)
            return;
        if (!connection->is_served)
            close_early(connection,
                        "there are too many, and it had gone longest without a request");
    }
}

/* Runs before the first read. libevent 2.1 shows a new connection only as its stream's context. */
static void on_set_up(evutil_socket_t unused, short events, void *context)
{
    (void)unused;
    (void)events;
    struct http_connection *connection = context;
    struct bufferevent *stream = connection->stream;
    void *owner;
    bufferevent_getcb(stream, NULL, NULL, NULL, &owner);
    if (owner) {
        evhttp_connection_set_closecb(owner, on_closed, connection);
        evbuffer_add_cb(bufferevent_get_input(stream), on_input, connection);
        list_append(&connection->limiter->connections, &connection->link);
        connection->limiter->connection_count++;
        connection->peer = peer_at(bufferevent_getfd(stream), evhttp_connection_get_addr(owner));
        if (networks_contain(connection->limiter->proxies, connection->peer.origin.ip))
            await_proxy_header(connection);
        make_room(connection->limiter);
    } else {
        free(connection);
    }
    bufferevent_decref(stream);
}

static struct bufferevent *on_accepted(struct event_base *base, void *context)
{
    struct port *port = context;
    if (!has_spare_descriptor(port)) {
        log_error("HTTP connections wait: too many open files; raise the limit, as with ulimit -n");
        list_for_each (each, &port->limiter->ports, struct port, link)
            evconnlistener_disable(each->listener);
    }
    struct http_connection *connection = allocate_zeroed(sizeof *connection);
    connection->limiter = port->limiter;
    connection->stream =
        port->tls ? bufferevent_openssl_socket_new(base, -1, tls_accept(port->tls),
                                                   BUFFEREVENT_SSL_ACCEPTING, BEV_OPT_CLOSE_ON_FREE)
                  : bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE);
    if (!connection->stream)
        abort(); /* for NULL, evhttp would serve the port without TLS */
    bufferevent_incref(connection->stream);
    event_base_once(base, -1, EV_TIMEOUT, on_set_up, connection, NULL);
    return connection->stream;
}

static void on_answered(struct evhttp_request *request, void *context)
{
    (void)request;
    struct http_connection *connection = context;
    connection->is_served = false;
    set_held(connection, evbuffer_get_length(bufferevent_get_input(connection->stream)));
}

struct http_connection *http_limiter_note_request(struct http_limiter *limiter,
                                                  struct evhttp_request *request)
{
    const struct bufferevent *stream =
        evhttp_connection_get_bufferevent(evhttp_request_get_connection(request));
    list_for_each (connection, &limiter->connections, struct http_connection, link) {
        if (connection->stream != stream)
            continue;
        connection->is_served = true;
        list_move_to_end(&limiter->connections, &connection->link);
        evhttp_request_set_on_complete_cb(request, on_answered, connection);
        return connection;
    }
    return NULL;
}

const struct peer *http_connection_peer(const struct http_connection *connection)
{
    return &connection->peer;
}

void http_connection_suspend(struct http_connection *connection, void (*closed)(void *context),
                             void *context)
{
    connection->is_served = false;
    connection->closed = closed;
    connection->context = context;
}

void http_connection_resume(struct http_connection *connection)
{
    connection->is_served = true;
    connection->closed = NULL;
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
    struct http_limiter *limiter = context;
    limiter->has_warned = false;
    list_for_each (port, &limiter->ports, struct port, link)
        if (has_spare_descriptor(port))
            evconnlistener_enable(port->listener);
}

struct http_limiter *http_limiter_create(struct event_base *base, size_t body_size,
                                         const struct networks *proxies)
{
    struct http_limiter *limiter = allocate_zeroed(sizeof *limiter);
    limiter->most_held = body_size + ROOM_BESIDE_ONE_BODY;
    limiter->proxies = proxies;
    list_init(&limiter->ports);
    list_init(&limiter->connections);
    limiter->review = event_new(base, -1, EV_PERSIST, on_review_due, limiter);
    return limiter;
}

void http_limiter_add_port(struct http_limiter *limiter, struct evhttp *http,
                           struct evconnlistener *listener, const struct tls *tls)
{
    struct port *port = allocate(sizeof *port);
    *port = (struct port){.limiter = limiter, .listener = listener, .tls = tls};
    list_append(&limiter->ports, &port->link);
    event_add(limiter->review, &(struct timeval){.tv_usec = REVIEW_MICROSECONDS});
    evconnlistener_set_error_cb(listener, on_accept_error);
    evhttp_set_bevcb(http, on_accepted, port);
}

void http_limiter_destroy(struct http_limiter *limiter)
{
    list_for_each (port, &limiter->ports, struct port, link)
        free(port);
    event_free(limiter->review);
    free(limiter);
}
