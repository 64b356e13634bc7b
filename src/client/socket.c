#include "client/socket.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "base/memory.h"
#include "client/lookup.h"
#include "net/stream.h"
#include "net/tls.h"

enum { READ_SIZE = 256 << 10 };

struct socket_transport {
    struct transport transport;
    struct transport_user user;
    struct event_base *base;
    const struct uri *uri;
    SSL_CTX *tls; /* a reference of its own, or NULL */
    struct timeval timeout;
    struct thread *lookup;
    struct addrinfo *addresses, *next_address;
    struct stream stream;
    struct event *readable; /* once it is connected */
    struct event *writable; /* while it has a socket */
    bool is_calling;        /* its user, so a close must leave the memory */
    bool is_closed;
};

static struct socket_transport *from_transport(struct transport *transport)
{
    return CONTAINER_OF(transport, struct socket_transport, transport);
}

static void close_stream(struct socket_transport *self)
{
    if (!self->writable)
        return;
    if (self->readable)
        event_free(self->readable);
    event_free(self->writable);
    self->readable = self->writable = NULL;
    stream_close(&self->stream);
}

static void close_transport(struct transport *transport)
{
    struct socket_transport *self = from_transport(transport);
    self->is_closed = true;
    if (self->is_calling)
        return;
    thread_abandon(self->lookup);
    close_stream(self);
    if (self->addresses)
        freeaddrinfo(self->addresses);
    SSL_CTX_free(self->tls);
    free(self);
}

__attribute__((format(printf, 2, 3))) static void end(struct socket_transport *self,
                                                      const char *format, ...)
{
    struct problem cause;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause.text, sizeof cause.text, format, arguments);
    va_end(arguments);
    self->user.ended(self->user.context, cause.text);
}

static void end_stream(struct socket_transport *self)
{
    const struct stream *stream = &self->stream;
    bool verifies = stream->ssl && SSL_get_verify_mode(stream->ssl) != SSL_VERIFY_NONE;
    long verdict = verifies ? SSL_get_verify_result(stream->ssl) : X509_V_OK;
    if (verdict != X509_V_OK)
        end(self, "its certificate is refused: %s", X509_verify_cert_error_string(verdict));
    else if (stream->fault)
        end(self, "TLS failed: %s", stream->fault);
    else
        end(self, "the connection ended");
}

static void read_once(struct socket_transport *self)
{
    static uint8_t scratch[READ_SIZE];
    struct stream *stream = &self->stream;
    size_t size = stream_read(stream, scratch, sizeof scratch);
    if (stream->read_waits_for_room)
        event_add(self->writable, NULL);
    if (size)
        self->user.received(self->user.context, bytes_at(scratch, size));
    if (!self->is_closed && (stream->has_ended || stream->fault))
        end_stream(self);
}

static void on_socket(evutil_socket_t socket, short events, void *context)
{
    (void)socket;
    struct socket_transport *self = context;
    self->is_calling = true;
    if (events & EV_READ || self->stream.read_waits_for_room)
        read_once(self);
    if (!self->is_closed && (events & EV_WRITE || self->stream.write_waits_for_input))
        self->user.drained(self->user.context);
    self->is_calling = false;
    if (self->is_closed)
        close_transport(&self->transport);
}

static void set_reading(struct transport *transport, bool is_reading)
{
    struct socket_transport *self = from_transport(transport);
    if (is_reading || self->stream.is_broken)
        event_add(self->readable, NULL);
    else
        event_del(self->readable);
}

static void write_output(struct transport *transport, struct evbuffer *output)
{
    struct socket_transport *self = from_transport(transport);
    struct stream *stream = &self->stream;
    stream_write(stream, output);
    if (stream->is_broken) { /* it is read to its end, since the broker may have said why */
        shutdown(stream->socket, SHUT_RDWR);
        set_reading(transport, true);
    } else if (evbuffer_get_length(output) && !stream->write_waits_for_input) {
        event_add(self->writable, NULL);
    }
}

static bool start_tls(struct socket_transport *self)
{
    const char *name = self->uri->server_name_indication;
    SSL *ssl = SSL_new(self->tls);
    SSL_set_connect_state(ssl);
    stream_open(&self->stream, self->stream.socket, ssl);
    return (name && strcmp(name, "disable") == 0) ||
           tls_expect_host(ssl, name ? name : self->uri->host);
}

static void begin_stream(struct socket_transport *self)
{
    int socket = self->stream.socket;
    event_assign(self->writable, self->base, socket, EV_WRITE, on_socket, self);
    self->readable = event_new(self->base, socket, EV_READ | EV_PERSIST, on_socket, self);
    event_add(self->readable, NULL);
    if (self->tls && !start_tls(self))
        end(self, "no certificate can name that host");
    else
        self->user.opened(self->user.context);
}

static void dial_next(struct socket_transport *self, int error);

static void on_dialled(evutil_socket_t socket, short events, void *context)
{
    int error = ETIMEDOUT;
    if (events & EV_WRITE)
        getsockopt(socket, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
    if (error)
        dial_next(context, error);
    else
        begin_stream(context);
}

/* `error` is what became of the address before. */
static void dial_next(struct socket_transport *self, int error)
{
    close_stream(self);
    for (const struct addrinfo *address; (address = self->next_address);) {
        self->next_address = address->ai_next;
        int made = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
        if (made >= 0 &&
            (connect(made, address->ai_addr, address->ai_addrlen) == 0 || errno == EINPROGRESS)) {
            stream_open(&self->stream, made, NULL);
            self->writable = event_new(self->base, made, EV_WRITE, on_dialled, self);
            event_add(self->writable, &self->timeout);
            return;
        }
        error = errno;
        if (made >= 0)
            close(made);
    }
    end(self, "cannot connect: %s", strerror(error));
}

static void on_looked_up(void *context, const struct lookup_result *result)
{
    struct socket_transport *self = context;
    self->lookup = NULL;
    self->addresses = self->next_address = result->addresses;
    if (result->tls)
        self->tls = result->tls;
    if (self->addresses)
        dial_next(self, 0);
    else
        end(self, "%s", result->problem.text);
}

struct transport *socket_dial(struct event_base *base, const struct uri *uri, SSL_CTX *tls,
                              int64_t timeout_ms, struct transport_user user)
{
    struct socket_transport *self = allocate(sizeof *self);
    *self = (struct socket_transport){.transport = {write_output, set_reading, close_transport},
                                      .user = user,
                                      .base = base,
                                      .uri = uri,
                                      .timeout = {timeout_ms / 1000, timeout_ms % 1000 * 1000}};
    if (uri->is_secure && tls && SSL_CTX_up_ref(tls))
        self->tls = tls;
    self->lookup = lookup_start(base, uri, uri->is_secure && !self->tls, on_looked_up, self);
    return &self->transport;
}
