/* One request that brings a queue what it needs most: the check of a doubtful count, the addresses
 * or bodies of entries that are paged out, the plan of a slice, or the slice's next pages, whole or
 * as keys. */
#pragma once

#include "store/reader/page_request.h"

/* Returns the connection that it took, or NULL if the queue needs nothing from disk, and then
 * `done` is not called. */
struct pg_connection *page_request_start(struct stored_queue *stored,
                                         const struct read_connections *connections,
                                         page_request_done_fn *done);

/* Whether the store itself needs a request, which the queue will not ask for. */
bool page_request_is_owed(struct stored_queue *stored);
