#include "net/link.h"

#include "amqp/allowance.h"
#include "amqp/connection_lifecycle.h"
#include "amqp/connection_state.h"
#include "amqp/finish.h"
#include "amqp/input.h"
#include "net/peer.h"

enum { READ_SIZE = 256 << 10 };

struct link {
    struct list in_all;
    struct list in_awake;
    struct links *links;
    struct connection *connection;
    struct stream stream;
    const struct tls *tls;             /* until its handshake is done */
    struct proxy_reader *proxy_reader; /* while a proxy's header is due */
    bool lacks_proxy_header;           /* as only another server may */
    bool is_held;                      /* until links_admit_clients */
    struct event *readable;
    struct event *writable;
    bool is_reading;
    bool is_detached; /* the stream is no longer its own */
    bool is_full;     /* the socket takes no more until `writable` fires */
};

void links_init(struct links *links, struct event_base *base, struct amqp_server *server)
{
    *links = (struct links){.base = base, .server = server, .scratch = allocate(READ_SIZE)};
    list_init(&links->all);
    list_init(&links->awake);
}

static void wake(void *owner)
{
    struct link *link = owner;
    list_enlist(&link->links->awake, &link->in_awake);
}

struct stream link_detach(struct connection *connection, struct evbuffer *unsent)
{
    struct link *link = connection->owner;
    struct stream stream = link->stream;
    if (unsent)
        evbuffer_add_buffer(unsent, output_seal(&connection->output));
    event_del(link->readable);
    event_del(link->writable);
    link->is_detached = true;
    link->stream = (struct stream){.socket = -1, .has_ended = true, .is_broken = true};
    connection_enter(connection, CONNECTION_CLOSED);
    return stream;
}

static bool is_proxy_header(struct bytes input)
{
    enum proxy_verdict verdict = proxy_header_parse(input, &(struct proxy_header){0});
    return verdict != PROXY_ABSENT && verdict != PROXY_INCOMPLETE;
}

/* Whether the first input shows that this is no client. */
static bool turn_away(struct link *link, struct bytes input)
{
    struct connection *connection = link->connection;
    if (connection->state != CONNECTION_AWAITS_HEADER || connection->partial_frame.size)
        return false;
    if (bytes_start_with(input, SERVER_HEADER))
        link->links->accept_server(link->links->server->cluster, link_detach(connection, NULL),
                                   bytes_after(input, SERVER_HEADER.size));
    else if (link->stream.ssl && tls_is_for_servers(link->stream.ssl))
        connection_drop(connection, "it came as a server, and did not speak as one");
    else if (link->lacks_proxy_header)
        connection_drop(connection, "it is in --proxy-protocol-from, and sent no PROXY header");
    else if (is_proxy_header(input))
        connection_drop(connection,
                        "it sent a PROXY header where --proxy-protocol-from allows none");
    return connection->state == CONNECTION_CLOSED;
}

static void read_proxy_header(struct link *link)
{
    struct connection *connection = link->connection;
    enum proxy_verdict verdict =
        peer_read_proxy_header(&connection->peer, link->proxy_reader, link->stream.socket);
    if (verdict == PROXY_MALFORMED) {
        connection_drop(connection, "its PROXY header is malformed");
    } else if (verdict != PROXY_INCOMPLETE) {
        link->lacks_proxy_header = verdict == PROXY_ABSENT;
        free(link->proxy_reader);
        link->proxy_reader = NULL;
    } else if (link->proxy_reader->has_ended) {
        connection_enter(connection, CONNECTION_CLOSED);
    }
}

static void take_input(struct link *link, struct bytes input)
{
    struct connection *connection = link->connection;
    link->is_held = link->links->holds_clients && connection->state == CONNECTION_AWAITS_HEADER;
    if (link->is_held) {
        buffer_add(&connection->early_input, input);
        wake(link);
    } else {
        connection_receive(connection, input);
    }
    connection_count_bytes(connection, TRAFFIC_RECEIVED_BYTES, input.size);
}

void links_admit_clients(struct links *links)
{
    links->holds_clients = false;
    list_for_each (link, &links->all, struct link, in_all) {
        if (link->is_held)
            connection_resume_input(link->connection);
        link->is_held = false;
    }
}

/* Returns whether there may be more to read at once. */
static bool read_once(struct link *link)
{
    struct connection *connection = link->connection;
    struct stream *stream = &link->stream;
    if (link->proxy_reader) {
        read_proxy_header(link);
        return false;
    }
    size_t size =
        stream_read(stream, link->links->scratch,
                    allowance_wants_small_reads(connection) ? STREAM_LEAST_READ : READ_SIZE);
    if (size && turn_away(link, bytes_at(link->links->scratch, size)))
        return false;
    if (size && link->tls) {
        connection->peer.certified_name = tls_peer_name(link->tls, stream->ssl);
        connection->peer.tls_details = tls_describe(stream->ssl);
        link->tls = NULL;
    }
    if (size)
        take_input(link, bytes_at(link->links->scratch, size));
    if (stream->fault)
        log_warning("TLS failed on the connection from %s: %s", connection->peer.name,
                    stream->fault);
    if (stream->has_ended) {
        connection_input_ended(connection);
        wake(link);
    } else if (stream->read_waits_for_room) {
        event_add(link->writable, NULL);
    }
    return size >= STREAM_LEAST_READ && !stream->has_ended;
}

static void on_readable(evutil_socket_t socket, short events, void *context)
{
    (void)socket;
    (void)events;
    read_once(context);
}

static void on_writable(evutil_socket_t socket, short events, void *context)
{
    (void)socket;
    (void)events;
    struct link *link = context;
    link->is_full = false;
    if (link->stream.read_waits_for_room && !link->stream.has_ended)
        read_once(link);
    wake(link);
}

struct connection *link_adopt(struct links *links, struct stream stream, const struct peer *peer)
{
    struct link *link = allocate_zeroed(sizeof *link);
    link->links = links;
    link->stream = stream;
    links->count++;
    link->readable = event_new(links->base, stream.socket, EV_READ | EV_PERSIST, on_readable, link);
    link->writable = event_new(links->base, stream.socket, EV_WRITE, on_writable, link);
    list_append(&links->all, &link->in_all);
    list_init(&link->in_awake);
    clock_refresh(&links->server->broker->clock);
    return link->connection = connection_create(links->server, peer, wake, link);
}

void link_open(struct links *links, int socket, const struct sockaddr *address,
               const struct tls *tls)
{
    struct stream stream;
    stream_open(&stream, socket, tls ? tls_accept_client_or_server(tls) : NULL);
    struct peer peer = peer_at(socket, address);
    peer.is_encrypted = tls != NULL;
    struct link *link = link_adopt(links, stream, &peer)->owner;
    link->tls = tls;
    if (networks_contain(&links->server->settings.proxies, peer.origin.ip))
        link->proxy_reader = allocate_zeroed(sizeof *link->proxy_reader);
}

static void link_free(struct link *link)
{
    if (link->connection->wants_reset)
        setsockopt(link->stream.socket, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1},
                   sizeof(struct linger));
    connection_destroy(link->connection);
    event_free(link->readable);
    event_free(link->writable);
    if (!link->is_detached)
        stream_close(&link->stream);
    link->links->count--;
    list_remove(&link->in_all);
    list_remove(&link->in_awake);
    free(link->proxy_reader);
    free(link);
}

static void write_once(struct link *link)
{
    struct evbuffer *output = output_seal(&link->connection->output);
    size_t size = evbuffer_get_length(output);
    stream_write(&link->stream, output);
    connection_count_bytes(link->connection, TRAFFIC_SENT_BYTES,
                           size - evbuffer_get_length(output));
    if (link->stream.is_broken) {
        /* Acks that came before the break are still to be read, so the output stays, and keeps
         * deliveries away, until the input ends. */
        link->connection->client.congested = true;
        return;
    }
    if (evbuffer_get_length(output)) {
        link->is_full = true;
        event_add(link->writable, NULL);
    }
    connection_output_drained(link->connection);
}

static void flush(struct link *link)
{
    struct connection *connection = link->connection;
    if (!link->is_full && output_size(&connection->output))
        write_once(link);
    bool reads = connection_wants_input(connection) && !link->stream.has_ended && !link->is_held;
    if (connection->state == CONNECTION_CLOSED || (link->stream.is_broken && !reads)) {
        link_free(link);
        return;
    }
    if (reads && !link->is_reading)
        event_add(link->readable, NULL);
    else if (!reads && link->is_reading)
        event_del(link->readable);
    link->is_reading = reads;
}

bool links_flush(struct links *links)
{
    enum { FLUSHED_IN_A_TURN = 512 };
    for (int i = 0; i < FLUSHED_IN_A_TURN && !list_is_empty(&links->awake); i++)
        flush(LIST_POP(&links->awake, struct link, in_awake));
    return !list_is_empty(&links->awake);
}

void links_shut_down_some(struct links *links,
                          bool (*is_chosen)(const struct connection *connection))
{
    enum { LAST_READS = 32 };
    list_for_each (link, &links->all, struct link, in_all)
        link->connection->client.congested |= is_chosen(link->connection);
    list_for_each (link, &links->all, struct link, in_all) {
        if (!is_chosen(link->connection))
            continue;
        for (int i = 0;
             i < LAST_READS && link->is_reading && !link->stream.has_ended && read_once(link); i++)
            continue;
        connection_shut_down(link->connection);
    }
}

static bool is_any(const struct connection *connection)
{
    (void)connection;
    return true;
}

void links_shut_down(struct links *links)
{
    links_shut_down_some(links, is_any);
}

void links_abort(struct links *links)
{
    list_for_each (link, &links->all, struct link, in_all)
        link_free(link);
}

void links_free(struct links *links)
{
    links_abort(links);
    free(links->scratch);
}
