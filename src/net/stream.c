#include "net/stream.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <unistd.h>

#include "net/tls.h"

void stream_open(struct stream *stream, int socket, SSL *ssl)
{
    *stream = (struct stream){.socket = socket, .ssl = ssl};
    int on = 1;
    setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    setsockopt(socket, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on);
    if (!ssl)
        return;
    SSL_set_fd(ssl, socket);
    SSL_set_mode(ssl, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
                          SSL_MODE_RELEASE_BUFFERS);
}

void stream_close(struct stream *stream)
{
    if (stream->ssl) {
        if (!stream->fault && !stream->is_broken && SSL_is_init_finished(stream->ssl))
            SSL_shutdown(stream->ssl);
        SSL_free(stream->ssl);
        ERR_clear_error(); /* libpq reads the same queue */
    }
    close(stream->socket);
}

static bool would_block(void)
{
    return errno == EAGAIN || errno == EINTR;
}

/* After a call that moved nothing. Returns whether it may succeed later. */
static bool tls_would_block(struct stream *stream, int error)
{
    if (error == SSL_ERROR_SSL)
        stream->fault = tls_error_text();
    ERR_clear_error();
    return error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE;
}

static size_t read_tls(struct stream *stream, uint8_t *space, size_t size)
{
    size_t total = 0;
    stream->read_waits_for_room = false;
    ERR_clear_error();
    for (size_t count; size - total >= STREAM_LEAST_READ; total += count) {
        if (!SSL_read_ex(stream->ssl, space + total, size - total, &count)) {
            int error = SSL_get_error(stream->ssl, 0);
            stream->read_waits_for_room = error == SSL_ERROR_WANT_WRITE;
            stream->has_ended = !tls_would_block(stream, error);
            break;
        }
    }
    return total;
}

size_t stream_read(struct stream *stream, uint8_t *space, size_t size)
{
    if (stream->ssl)
        return read_tls(stream, space, size);
    ssize_t count = recv(stream->socket, space, size, 0);
    stream->has_ended = count == 0 || (count < 0 && !would_block());
    return count > 0 ? (size_t)count : 0;
}

static void write_tls(struct stream *stream, struct evbuffer *output)
{
    stream->write_waits_for_input = false;
    ERR_clear_error();
    for (size_t size, count; (size = evbuffer_get_length(output)); evbuffer_drain(output, count)) {
        uint8_t record[STREAM_LEAST_READ];
        size =
            (size_t)evbuffer_copyout(output, record, size < sizeof record ? size : sizeof record);
        if (!SSL_write_ex(stream->ssl, record, size, &count)) {
            int error = SSL_get_error(stream->ssl, 0);
            stream->write_waits_for_input = error == SSL_ERROR_WANT_READ;
            stream->is_broken = !tls_would_block(stream, error);
            return;
        }
    }
}

void stream_write(struct stream *stream, struct evbuffer *output)
{
    if (stream->is_broken)
        return;
    if (stream->ssl)
        write_tls(stream, output);
    else
        stream->is_broken = evbuffer_write(output, stream->socket) < 0 && !would_block();
}
