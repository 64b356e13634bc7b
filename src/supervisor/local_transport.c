#include "supervisor/local_transport.h"

#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "amqp/connection_lifecycle.h"
#include "amqp/input.h"
#include "broker/configuration.h"
#include "net/wire.h"

enum { CHUNK = 256 << 10 };

struct local_transport {
    struct transport transport;
    struct transport_user user;
    struct links *links;
    const struct uri *uri;
    struct event *work; /* all that the user hears, it hears from this */
    struct login login;
    enum login_verdict verdict;
    bool may_relay;

    /* One of these, once it is open. */
    struct connection *connection;
    struct wire *relay; /* one of a pair of sockets, as only a socket can be relayed */

    bool is_reading;
    bool owes_drained;
};

static void wake(void *context)
{
    struct local_transport *local = context;
    event_active(local->work, EV_TIMEOUT, 0);
}

static void on_verdict(struct login *login, bool is_accepted)
{
    struct local_transport *local = CONTAINER_OF(login, struct local_transport, login);
    local->verdict = is_accepted ? LOGIN_ACCEPTED : LOGIN_REFUSED;
    wake(local);
}

static enum login_verdict log_in(struct local_transport *local)
{
    struct broker *broker = local->links->server->broker;
    const struct uri *uri = local->uri;
    if (uri->user && uri->password)
        return login_begin(&local->login, broker, bytes_of_text(uri->user),
                           bytes_of_text(uri->password),
                           (struct login_origin){.is_loopback = true});
    return !uri->user || user_find(broker, bytes_of_text(uri->user)) ? LOGIN_ACCEPTED
                                                                     : LOGIN_REFUSED;
}

/* The HTTP API finds a connection by its name, on any server. */
static struct peer make_peer(const struct uri *uri)
{
    static unsigned count;
    struct peer peer = {.our_name = "in-process:0",
                        .origin.is_loopback = true,
                        .is_in_process = true,
                        .is_unrestricted = !uri->user,
                        .certified_name = format_text("%s", uri->user ? uri->user : NO_USER_NAME)};
    snprintf(peer.name, sizeof peer.name, "in-process.%d:%u", (int)getpid(), ++count & INT32_MAX);
    return peer;
}

static bool open_relayed(struct local_transport *local)
{
    int sockets[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, sockets) != 0)
        return false;
    struct peer peer = make_peer(local->uri);
    link_adopt(local->links, (struct stream){.socket = sockets[0]}, &peer);
    local->relay =
        wire_create(local->links->base, (struct stream){.socket = sockets[1]}, wake, local);
    wire_pump(local->relay, true);
    return true;
}

static void open_here(struct local_transport *local)
{
    struct peer peer = make_peer(local->uri);
    peer.has_no_socket = true;
    local->connection = connection_create(local->links->server, &peer, wake, local);
}

static void open_transport(struct local_transport *local)
{
    struct broker *broker = local->links->server->broker;
    struct bytes vhost = bytes_of_text(uri_vhost(local->uri));
    if (local->verdict == LOGIN_REFUSED) {
        local->user.ended(local->user.context, "ACCESS_REFUSED - the login was refused");
        return;
    }
    if (!local->may_relay || map_find(&broker->vhosts, vhost) ||
        !configuration_vhost(broker, vhost)) {
        open_here(local);
    } else if (!open_relayed(local)) {
        local->user.ended(local->user.context, "too many open files");
        return;
    }
    local->user.opened(local->user.context);
}

static struct evbuffer *input_of(const struct local_transport *local)
{
    return local->relay ? local->relay->input : output_seal(&local->connection->output);
}

static bool takes_output(const struct local_transport *local)
{
    if (local->relay)
        return evbuffer_get_length(local->relay->output) < CHUNK;
    return local->connection->state != CONNECTION_CLOSED &&
           connection_wants_input(local->connection);
}

static bool has_ended(const struct local_transport *local)
{
    return local->relay ? local->relay->stream.has_ended
                        : local->connection->state == CONNECTION_CLOSED;
}

/* The user may close the transport, so it gets a copy. */
static void pass_input(struct local_transport *local, struct evbuffer *input)
{
    size_t size = (size_t)lesser((int64_t)evbuffer_get_length(input), CHUNK);
    uint8_t *copy = allocate(size);
    evbuffer_remove(input, copy, size);
    if (local->connection) {
        connection_count_bytes(local->connection, TRAFFIC_SENT_BYTES, size);
        connection_output_drained(local->connection);
    }
    wake(local);
    local->user.received(local->user.context, bytes_at(copy, size));
    free(copy);
}

/* Tells the user one thing, and comes again for the next. */
static void on_work(evutil_socket_t socket, short events, void *context)
{
    (void)socket;
    (void)events;
    struct local_transport *local = context;
    clock_refresh(&local->links->server->broker->clock);
    if (!local->connection && !local->relay) {
        if (local->verdict != LOGIN_PENDING)
            open_transport(local);
        return;
    }
    if (local->relay)
        wire_pump(local->relay, local->is_reading);
    struct evbuffer *input = input_of(local);
    if (local->owes_drained && takes_output(local)) {
        local->owes_drained = false;
        wake(local);
        local->user.drained(local->user.context);
    } else if (evbuffer_get_length(input) && local->is_reading) {
        pass_input(local, input);
    } else if (has_ended(local)) {
        local->user.ended(local->user.context, "the broker closed the connection");
    }
}

static void write_output(struct transport *transport, struct evbuffer *output)
{
    struct local_transport *local = CONTAINER_OF(transport, struct local_transport, transport);
    while (evbuffer_get_length(output) && takes_output(local)) {
        size_t size = (size_t)lesser((int64_t)evbuffer_get_length(output), CHUNK);
        if (local->relay) {
            evbuffer_remove_buffer(output, local->relay->output, size);
        } else {
            connection_count_bytes(local->connection, TRAFFIC_RECEIVED_BYTES, size);
            connection_receive(local->connection,
                               bytes_at(evbuffer_pullup(output, (ssize_t)size), size));
            evbuffer_drain(output, size);
        }
    }
    local->owes_drained = evbuffer_get_length(output) > 0;
    wake(local);
}

static void set_reading(struct transport *transport, bool is_reading)
{
    struct local_transport *local = CONTAINER_OF(transport, struct local_transport, transport);
    local->is_reading = is_reading;
    if (local->connection || local->relay)
        wake(local);
}

static void close_transport(struct transport *transport)
{
    struct local_transport *local = CONTAINER_OF(transport, struct local_transport, transport);
    login_cancel(&local->login);
    if (local->connection)
        connection_destroy(local->connection);
    wire_free(local->relay);
    event_free(local->work);
    free(local);
}

static struct transport *dial(struct links *links, const struct uri *uri,
                              struct transport_user user, bool may_relay)
{
    struct local_transport *local = allocate(sizeof *local);
    *local = (struct local_transport){.transport = {write_output, set_reading, close_transport},
                                      .user = user,
                                      .links = links,
                                      .uri = uri,
                                      .work = event_new(links->base, -1, 0, on_work, local),
                                      .login.done = on_verdict,
                                      .may_relay = may_relay,
                                      .is_reading = true};
    local->verdict = log_in(local);
    wake(local);
    return &local->transport;
}

struct transport *local_transport_dial(void *links, const struct uri *uri,
                                       struct transport_user user)
{
    return dial(links, uri, user, true);
}

struct transport *local_transport_dial_here(void *links, const struct uri *uri,
                                            struct transport_user user)
{
    return dial(links, uri, user, false);
}

struct connection *local_transport_connection(struct transport *transport)
{
    return transport ? CONTAINER_OF(transport, struct local_transport, transport)->connection
                     : NULL;
}
