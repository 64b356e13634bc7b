#include "store/stream/offset_reader.h"

#include "store/pgque/event.h"
#include "store/pgque/loss.h"
#include "store/pgque/stored_stream.h"
#include "store/reader/reader.h"
#include "store/reader/retry.h"

/* Few, as other queues' reads wait behind them, and each brings a page into memory. */
enum { MOST_UNDER_WAY = 3 };

enum { EVENT_COLUMN = 2 };

struct offset_reader {
    struct store_context *context;
    struct read_connections connections;
    struct retries retries;
    struct list requests;
    struct list waiting;
    size_t short_reads; /* under way */
};

struct request {
    struct list link;
    struct list in_waiting;
    struct offset_reader *reader;
    struct stored_queue *stored;
    struct stream_read *read; /* NULL once it is answered */
    struct retry retry;
    struct pg_connection *sent_on; /* while it is under way */
    int64_t offset;
    int64_t since;
    int64_t end;        /* of the stream, as it was sent */
    bool must_relocate; /* the row of `offset` was not where its chunk says */
};

struct offset_reader *offset_reader_create(struct store_context *context,
                                           struct read_connections connections)
{
    struct offset_reader *reader = allocate(sizeof *reader);
    *reader = (struct offset_reader){.context = context, .connections = connections};
    retries_init(&reader->retries, context);
    list_init(&reader->requests);
    list_init(&reader->waiting);
    return reader;
}

void offset_reader_destroy(struct offset_reader *reader)
{
    assert(list_is_empty(&reader->requests));
    retries_free(&reader->retries);
    free(reader);
}

void offset_reader_add(struct offset_reader *reader, struct stored_queue *stored,
                       struct stream_read *read)
{
    struct request *request = allocate(sizeof *request);
    *request = (struct request){.reader = reader,
                                .stored = stored_queue_retain(stored),
                                .read = read,
                                .offset = read->offset,
                                .since = read->since};
    retry_init(&request->retry, &reader->retries, stored);
    list_append(&reader->requests, &request->link);
    list_append(&reader->waiting, &request->in_waiting);
}

static void free_request(struct request *request)
{
    stored_queue_release(request->stored);
    free(request);
}

/* One that is under way stays allocated until its result comes. */
static void answer(struct request *request, int64_t first_offset, struct stored_message *messages,
                   size_t count)
{
    struct stream_read *read = request->read;
    request->read = NULL;
    retry_cancel(&request->retry);
    list_remove(&request->link);
    list_remove(&request->in_waiting);
    read->done(read, first_offset, messages, count);
    if (!request->sent_on)
        free_request(request);
}

void offset_reader_close(struct offset_reader *reader, struct stored_queue *stored)
{
    if (!stored->options.is_stream)
        return;
    list_for_each (request, &reader->requests, struct request, link)
        if (request->stored == stored)
            answer(request, request->offset, NULL, 0);
}

static bool is_lost(const PGresult *result, int index)
{
    struct row row = {result, index, 1};
    return row_boolean(&row);
}

static bool has_event(const PGresult *result, int index)
{
    return index < PQntuples(result) && !PQgetisnull(result, index, EVENT_COLUMN);
}

static void answer_with_rows(struct request *request, const PGresult *result, int first)
{
    const struct stored_queue *stored = request->stored;
    struct stored_message *messages = allocate((size_t)PQntuples(result) * sizeof *messages);
    size_t count = 0;
    for (int i = first; has_event(result, i); i++)
        messages[count++] =
            event_read((struct row){result, i, EVENT_COLUMN}, stored->context->meter,
                       &stored->context->database_clock, stored->options.name);
    answer(request, request->offset, messages, count);
    free(messages);
}

static void apply_page(struct request *request, const PGresult *result)
{
    if (PQntuples(result) == 0) {
        answer(request, request->end, NULL, 0);
        return;
    }
    int first = 0;
    while (first < PQntuples(result) && is_lost(result, first))
        first++;
    struct row row = row_of(result, 0);
    request->offset = row_integer(&row) + first;
    request->since = 0;
    if (has_event(result, first)) {
        answer_with_rows(request, result, first);
        return;
    }
    request->must_relocate = first < PQntuples(result);
    list_append(&request->reader->waiting, &request->in_waiting);
}

static void apply_relocation(struct request *request, const PGresult *result)
{
    struct row row = row_of(result, 0);
    loss_report(request->stored, row_integer(&row));
    request->must_relocate = false;
    list_append(&request->reader->waiting, &request->in_waiting);
}

static void on_result(void *argument, PGresult *const *results, const struct failure *failure)
{
    struct request *request = argument;
    request->reader->short_reads -= request->sent_on == request->reader->connections.for_short;
    request->sent_on = NULL;
    if (!request->read) {
        free_request(request);
        return;
    }
    enum read_state before = retry_state(&request->retry);
    retry_note_outcome(&request->retry, failure);
    reads_change_state(request->stored, before, retry_state(&request->retry));
    if (!failure && request->must_relocate)
        apply_relocation(request, results[0]);
    else if (!failure)
        apply_page(request, results[0]);
}

static void parameter_page(struct parameters *parameters, const struct request *request)
{
    const struct store_context *context = request->stored->context;
    if (request->since)
        parameter_integer(parameters, steady_time_of(&context->database_clock, request->since));
    else
        parameter_owned(parameters, NULL, 0);
    parameter_integer(parameters, request->end);
    parameter_integer(parameters, (int64_t)request->read->most_bytes);
    parameter_integer(parameters, (int64_t)storage_largest_read(request->stored->queue));
}

/* It stops at the end that the broker has been told of. */
static void send_request(struct request *request)
{
    struct offset_reader *reader = request->reader;
    request->end = stream_end(request->stored);
    struct parameters parameters = {0};
    parameter_bytes(&parameters, request->stored->name);
    parameter_integer(&parameters, request->offset);
    if (!request->must_relocate)
        parameter_page(&parameters, request);
    request->sent_on =
        read_connection(&reader->connections,
                        request->must_relocate || request->read->most_bytes > SHORT_READ_BYTES);
    reader->short_reads += request->sent_on == reader->connections.for_short;
    pg_send(request->sent_on, request->must_relocate ? "relocate" : "read_stream", &parameters);
    pg_commit(request->sent_on, on_result, request);
}

void offset_reader_flush(struct offset_reader *reader)
{
    if (!context_is_ready(reader->context) || !reader->connections.for_short->is_up)
        return;
    struct retry *retry = retries_next(&reader->retries);
    if (retry)
        send_request(CONTAINER_OF(retry, struct request, retry));
    for (struct request *request;
         reader->short_reads < MOST_UNDER_WAY &&
         (request = LIST_POP(&reader->waiting, struct request, in_waiting));)
        send_request(request);
}
