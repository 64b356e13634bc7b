#include "store/reader/requests.h"

void request_start(const struct store_context *context, struct row *row)
{
    const struct stored_queue *stored = stored_queue_find(context, row_bytes(row));
    struct request_record record;
    record.id = row_text(row);
    record.verb = row_text(row);
    record.body = row_text(row);
    if (stored)
        storage_start_request(stored->queue, &record);
}

static void on_fetched(void *context, PGresult *const *results, const struct failure *failure)
{
    if (failure)
        context_report(context, "look for requests from SQL", failure);
    for (int i = 0; !failure && i < PQntuples(results[0]); i++) {
        struct row row = row_of(results[0], i);
        row_bytes(&row);
        request_start(context, &row);
    }
}

void requests_fetch(struct store_context *context, struct pg_connection *connection)
{
    struct parameters parameters = {0};
    parameter_vhosts(&parameters, context);
    pg_send(connection, "open_requests", &parameters);
    pg_commit(connection, on_fetched, context);
}
