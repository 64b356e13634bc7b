/* What a pipeline has yet to send. After each partial write libpq moves all its unsent output to
 * the front of its buffer, which for a transaction of megabytes costs more than sending it. So
 * while the socket is full, statements wait here, and libpq gets them as it takes more. */
#pragma once

#include "base/ring.h"
#include "store/pg/values.h"

/* All zero is an empty one. */
struct outbox {
    struct ring waiting;
    size_t waiting_syncs; /* ends of requests that libpq has yet to get */
    size_t unflushed;     /* bytes that it got since the last flush */
    bool is_full;         /* it has output that the socket did not take */
};

/* These three return false if the connection has failed. */

/* Borrows nothing. */
bool outbox_send(struct outbox *outbox, PGconn *connection, const char *statement,
                 const struct parameters *parameters);
bool outbox_sync(struct outbox *outbox, PGconn *connection);

/* If it is full afterwards, call this again once the socket is writable. */
bool outbox_flush(struct outbox *outbox, PGconn *connection);

void outbox_clear(struct outbox *outbox);
