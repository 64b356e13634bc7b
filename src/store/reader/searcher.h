/* Runs the steps of searches one at a time, in order of arrival, on a connection that nothing else
 * waits for. That is open only while there have lately been some. */
#pragma once

#include "store/pgque/stored_queue.h"

struct searcher;

/* `connection` is closed. */
struct searcher *searcher_create(struct store_context *context, struct pg_connection *connection);

/* Fails the steps that wait. */
void searcher_destroy(struct searcher *searcher);

/* As the `search` of struct store. */
void searcher_add(struct searcher *searcher, struct stored_queue *stored,
                  struct store_search *search);
void searcher_flush(struct searcher *searcher);
