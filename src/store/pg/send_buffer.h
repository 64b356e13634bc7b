/* What a pipeline has yet to send. After each partial write libpq moves all its unsent output to
 * the front of its buffer, which for a transaction of megabytes costs more than sending it. So
 * while the socket is full, statements wait here, and libpq gets them as it takes more. */
#pragma once

#include "base/ring.h"
#include "store/pg/values.h"

/* All zero is an empty one. */
struct send_buffer {
    struct ring waiting;
    size_t waiting_syncs; /* ends of requests that libpq has yet to get */
    size_t unflushed;     /* bytes that it got since the last flush */
    bool is_full;         /* it has output that the socket did not take */
};

/* These three return false if the connection has failed. */

/* Borrows nothing. */
bool send_buffer_add(struct send_buffer *buffer, PGconn *connection, const char *statement,
                     const struct parameters *parameters);
bool send_buffer_sync(struct send_buffer *buffer, PGconn *connection);

/* If it is full afterwards, call this again once the socket is writable. */
bool send_buffer_flush(struct send_buffer *buffer, PGconn *connection);

void send_buffer_clear(struct send_buffer *buffer);
