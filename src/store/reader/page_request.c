#include "store/reader/page_request.h"

#include "base/memory.h"
#include "store/pgque/address.h"
#include "store/pgque/backlog.h"
#include "store/pgque/event.h"

static void on_done(void *context, PGresult *const *results, const struct failure *failure)
{
    struct page_request *request = context;
    struct stored_queue *stored = request->stored;
    request->done(stored, failure);
    if (!failure && stored_queue_is_live(stored) &&
        request->generation == backlogs_generation(stored) &&
        request->store_generation == stored->context->generation)
        request->apply(request, results[0]);
    for (size_t i = 0; i < request->entry_count; i++)
        if (request->entries[i])
            storage_unpin(stored->queue, request->entries[i]);
    storage_wake(stored->queue);
    free(request->entries);
    free(request->keys);
    range_set_free(&request->txids);
    free(request->levels);
    free(request);
    stored_queue_release(stored);
}

struct pg_connection *page_request_send(struct page_request model, const char *statement,
                                        struct parameters *parameters)
{
    struct page_request *request = allocate(sizeof *request);
    *request = model;
    stored_queue_retain(request->stored);
    request->generation = backlogs_generation(request->stored);
    request->store_generation = request->stored->context->generation;
    struct pg_connection *connection = read_connection(model.connections, model.may_be_long);
    pg_send(connection, statement, parameters);
    pg_commit(connection, on_done, request);
    return connection;
}

uint64_t address_in(const PGresult *result, int index)
{
    return row_address(&(struct row){result, index, PQnfields(result) - 2});
}

struct stored_message message_in(const struct stored_queue *stored, const PGresult *result,
                                 int index)
{
    struct stored_message message = event_read_in(stored, row_of(result, index));
    message.event.address = address_in(result, index);
    return message;
}
