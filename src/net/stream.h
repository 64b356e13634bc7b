/* A non-blocking socket, with or without TLS. */
#pragma once

#include <event2/buffer.h>
#include <openssl/ssl.h>
#include <stdbool.h>

enum { STREAM_LEAST_READ = 16 << 10 }; /* a TLS record, so that none is ever left half read */

struct stream {
    int socket;
    SSL *ssl;
    bool has_ended;             /* no more input will come */
    bool is_broken;             /* nothing can be written */
    bool read_waits_for_room;   /* TLS has to write first: read again when the socket is writable */
    bool write_waits_for_input; /* the other way round */
    const char *fault;          /* of TLS, if that is why it ended */
};

/* Takes over both. `ssl` may be NULL. */
void stream_open(struct stream *stream, int socket, SSL *ssl);
void stream_close(struct stream *stream);

/* Returns how much it read, which may be nothing. `size` is at least STREAM_LEAST_READ. */
size_t stream_read(struct stream *stream, uint8_t *space, size_t size);

/* Drains as much as the socket takes. */
void stream_write(struct stream *stream, struct evbuffer *output);
