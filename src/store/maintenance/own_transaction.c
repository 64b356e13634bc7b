#include "store/maintenance/own_transaction.h"

#include "base/memory.h"

struct own_transaction {
    struct store_context *context;
    struct pg_connection *connection;
    size_t count;
    const struct own_transaction_calls *calls;
    void *argument;
    uint64_t generation;
    bool has_failed;
    struct failure failure;
};

static void on_results(void *argument, PGresult *const *results, const struct failure *failure)
{
    struct own_transaction *transaction = argument;
    if (failure) {
        transaction->has_failed = true;
        transaction->failure = *failure;
        return;
    }
    bool is_current = transaction->generation == transaction->context->generation;
    struct row row = row_of(results[1 + transaction->count], 0);
    if (is_current)
        snapshot_note_own(&transaction->context->snapshot, row_integer(&row));
    transaction->calls->apply(transaction->argument, results, is_current);
}

static void on_committed(void *argument, PGresult *const *results, const struct failure *failure)
{
    (void)results;
    struct own_transaction *transaction = argument;
    if (failure && failure->kind != FAILURE_LOST) /* it may still be open */
        transaction->connection->methods->reconnect(transaction->connection);
    transaction->calls->done(transaction->argument,
                             transaction->has_failed ? &transaction->failure : failure);
    free(transaction);
}

void own_transaction_commit(struct store_context *context, struct pg_connection *connection,
                            size_t count, const struct own_transaction_calls *calls, void *argument)
{
    struct own_transaction *transaction = allocate(sizeof *transaction);
    *transaction = (struct own_transaction){context, connection, count,
                                            calls,   argument,   .generation = context->generation};
    pg_send(connection, "own_txid", NULL);
    pg_commit(connection, on_results, transaction);
    pg_send(connection, "commit", NULL);
    pg_commit(connection, on_committed, transaction);
}
