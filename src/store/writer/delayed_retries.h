/* A queue's rows of pgque_amqp.delayed_retry. A message enters with the save that leaves it out. It
 * comes back as a copy in the event table, and its row goes with the save that first names that
 * copy. So every saved state has it exactly once. */
#pragma once

#include "store/pgque/stored_queue.h"

/* The limit of one release. */
enum { MOST_RELEASED_RETRIES = 2048 };

void delayed_retries_create(struct stored_queue *stored);
void delayed_retries_free(struct stored_queue *stored);

/* What one transaction does with the rows, besides saving the queue. All zero is nothing. */
struct retry_batch {
    const struct change **delays;
    size_t delay_count;
    size_t delay_capacity;
    bool releases;
    bool deletes; /* known once it is sent */
};

void retry_batch_add(struct retry_batch *batch, const struct change *change);
void retry_batch_free(struct retry_batch *batch);

/* Must follow every save of the queue, in its transaction. */
void retry_batch_send(struct retry_batch *batch, struct stored_queue *stored,
                      struct pg_connection *connection, bool purges, const char *mark);

static inline size_t retry_batch_statements(const struct retry_batch *batch)
{
    return (size_t)batch->deletes + batch->releases + (batch->delay_count > 0);
}

/* After the commit, with the results from its first on. */
void retry_batch_apply(const struct retry_batch *batch, struct stored_queue *stored,
                       PGresult *const *results);

/* Deletes the rows that have been released, ahead of the save that will. Returns whether there are
 * any, and so whether it has sent a statement. */
bool delayed_retries_send_deletion(const struct stored_queue *stored,
                                   struct pg_connection *connection);
