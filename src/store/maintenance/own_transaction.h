/* A transaction that adds no events, and whose id is learned before its commit. A commit shows in
 * snapshots long before it is answered, so the watcher would otherwise take it for a SQL sender's.
 */
#pragma once

#include "store/pgque/context.h"

struct own_transaction_calls {
    /* Before the commit, unless a statement has failed. The first result is that of `begin`.
     * `is_current` says that the store's generation has not changed. */
    void (*apply)(void *argument, PGresult *const *results, bool is_current);

    /* With the first failure, or NULL. */
    void (*done)(void *argument, const struct failure *failure);
};

/* Follows `begin` and `count` more statements. */
void own_transaction_commit(struct store_context *context, struct pg_connection *connection,
                            size_t count, const struct own_transaction_calls *calls,
                            void *argument);
