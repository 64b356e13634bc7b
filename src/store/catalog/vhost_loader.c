#include "store/catalog/vhost_loader.h"

#include "base/ring.h"
#include "codec/json.h"
#include "store/pgque/cursor.h"
#include "store/pgque/event.h"
#include "store/pgque/sequence.h"
#include "store/reader/reader.h"
#include "store/reader/requests.h"
#include "store/writer/finished.h"

enum { RETRY_MS = 100 };

struct vhost_loader {
    struct vhost_loader_setup with;
    bool is_loading;
    int64_t retry_at;
    uint64_t awaited_read; /* not 0 while vhosts wait for their queues to be counted */
    struct ring uncounted; /* the PgQue names of those queues, as struct bytes */
};

/* Each of these returns false for a row that this server cannot make sense of. */

static bool load_exchange(struct vhost_loader *loader, struct bytes vhost, struct row *row)
{
    struct store_context *context = loader->with.context;
    struct exchange_record record;
    record.name = row_bytes(row);
    record.type = row_bytes(row);
    record.auto_delete = row_boolean(row);
    record.internal = row_boolean(row);
    record.arguments = row_bytes(row);
    return storage_load_exchange(context->journal, vhost, &record);
}

static bool load_queue(struct vhost_loader *loader, struct bytes vhost, struct row *row)
{
    struct store_context *context = loader->with.context;
    struct queue_record record;
    record.name = row_bytes(row);
    record.auto_delete = row_boolean(row);
    record.arguments = row_bytes(row);
    struct queue *queue = storage_load_queue(context->journal, vhost, &record);
    if (!queue)
        return true;
    struct stored_queue *stored = cursor_restore(context, queue, row);
    *RING_PUSH(&loader->uncounted, struct bytes) = bytes_copy(stored->name);
    int64_t recorded_ttl = stored->ttls.count ? ttl_history_at(&stored->ttls, NEVER) : NO_TTL;
    ttl_history_cover(&stored->ttls, storage_load_ttl(queue, recorded_ttl));
    finished_restore(stored, row_integer(row));
    if (row_boolean(row)) /* the watcher has it counted if its sequence has moved */
        sequence_note_seen(stored, 0, row_integer(row) + 1);
    else
        reader_count(stored);
    struct row flag = {row->result, row->index, PQfnumber(row->result, "deduplicates")};
    if (flag.column >= 0 && row_boolean(&flag))
        storage_load_deduplication(queue);
    return true;
}

static bool load_retries(struct vhost_loader *loader, struct bytes vhost, struct row *row)
{
    struct store_context *context = loader->with.context;
    (void)vhost;
    const struct stored_queue *stored = stored_queue_find(context, row_bytes(row));
    struct tally retries;
    retries.count = row_integer(row);
    retries.bytes = row_integer(row);
    if (stored)
        storage_restore_retries(stored->queue, retries,
                                due_time_from_stored(&context->database_clock, row_integer(row)));
    return true;
}

static bool load_receipts(struct vhost_loader *loader, struct bytes vhost, struct row *row)
{
    struct store_context *context = loader->with.context;
    (void)vhost;
    const struct stored_queue *stored = stored_queue_find(context, row_bytes(row));
    if (stored)
        storage_follow_receipts(stored->queue);
    return true;
}

static bool load_binding(struct vhost_loader *loader, struct bytes vhost, struct row *row)
{
    struct store_context *context = loader->with.context;
    struct binding_record record;
    record.source = row_bytes(row);
    record.to_exchange = row_boolean(row);
    record.destination = row_bytes(row);
    record.key = row_bytes(row);
    record.arguments = row_bytes(row);
    storage_load_binding(context->journal, vhost, &record);
    return true;
}

static bool load_history(struct vhost_loader *loader, struct bytes vhost, struct row *row)
{
    struct store_context *context = loader->with.context;
    struct bytes exchange = row_bytes(row);
    int64_t number = row_integer(row);
    struct bytes envelope = row_bytes(row);
    struct message *message = message_from_stored(context->meter, envelope, row_bytes(row));
    if (!message)
        log_error("passed over a damaged row of pgque_amqp.recent_history");
    storage_load_history(context->journal, vhost, exchange, number, message);
    message_release(message);
    return true;
}

static bool load_request(struct vhost_loader *loader, struct bytes vhost, struct row *row)
{
    struct store_context *context = loader->with.context;
    (void)vhost;
    request_start(context, row);
    return true;
}

static const struct {
    const char *statement;
    bool (*load_row)(struct vhost_loader *loader, struct bytes vhost, struct row *row);
} steps[] = {
    {"load_exchanges", load_exchange}, {"load_queues", load_queue},
    {"load_retries", load_retries},    {"load_bindings", load_binding},
    {"load_histories", load_history},  {"load_receipts", load_receipts},
    {"load_requests", load_request},
};

static bool load(struct vhost_loader *loader, PGresult *const *results)
{
    struct store_context *context = loader->with.context;
    for (int i = 0; i < PQntuples(results[0]); i++) {
        struct row row = row_of(results[0], i);
        storage_load_vhost(context->journal, row_bytes(&row));
    }
    for (size_t step = 0; step < COUNT_OF(steps); step++) {
        for (int i = 0; i < PQntuples(results[step + 1]); i++) {
            struct row row = row_of(results[step + 1], i);
            struct bytes vhost = row_bytes(&row);
            if (!steps[step].load_row(loader, vhost, &row))
                return false;
        }
    }
    return true;
}

static void review_hurry(const struct vhost_loader *loader)
{
    watcher_set_hurried(loader->with.watcher, loader->is_loading || loader->awaited_read);
}

static void on_loaded(void *argument, PGresult *const *results, const struct failure *failure)
{
    struct vhost_loader *loader = argument;
    struct store_context *context = loader->with.context;
    loader->is_loading = false;
    if (failure || !PQntuples(results[0]))
        loader->retry_at = context_now(context) + RETRY_MS;
    if (failure && failure->cause != CAUSE_LOCK)
        context_report(context, "load a vhost", failure);
    if (!failure && load(loader, results))
        loader->awaited_read = watcher_read_all(loader->with.watcher);
    else if (!failure)
        context_fail(context, "schema pgque_amqp holds a row that this server does not understand; "
                              "upgrade pgque-amqp");
    review_hurry(loader);
}

struct vhost_loader *vhost_loader_create(const struct vhost_loader_setup *setup)
{
    struct vhost_loader *loader = allocate(sizeof *loader);
    *loader = (struct vhost_loader){.with = *setup};
    return loader;
}

static void forget_first_uncounted(struct vhost_loader *loader)
{
    bytes_free(*RING_AT(&loader->uncounted, 0, struct bytes));
    RING_POP(&loader->uncounted, struct bytes);
}

void vhost_loader_destroy(struct vhost_loader *loader)
{
    while (loader->uncounted.count)
        forget_first_uncounted(loader);
    ring_free(&loader->uncounted);
    free(loader);
}

bool vhost_loader_is_free(const struct vhost_loader *loader)
{
    const struct store_context *context = loader->with.context;
    return context_is_ready(context) && loader->with.connection->is_up && !context->is_stopping &&
           context->database_clock.is_known && !loader->is_loading &&
           context_now(context) >= loader->retry_at;
}

static void send_with_names(struct pg_connection *connection, const char *statement,
                            const json_t *names)
{
    struct array array = {0};
    for (size_t i = 0; i < json_array_size(names); i++)
        array_add_text(&array, json_text(json_array_get(names, i)));
    struct parameters parameters = {0};
    parameter_blobs(&parameters, &array);
    pg_send(connection, statement, &parameters);
}

void vhost_loader_load(struct vhost_loader *loader, const json_t *names)
{
    assert(vhost_loader_is_free(loader));
    send_with_names(loader->with.connection, "start_vhosts", names);
    for (size_t step = 0; step < COUNT_OF(steps); step++)
        send_with_names(loader->with.connection, steps[step].statement, names);
    pg_commit(loader->with.connection, on_loaded, loader);
    loader->is_loading = true;
    review_hurry(loader);
}

/* The queues of vhosts that are open may never all be at rest. */
static bool has_counted_loaded_queues(struct vhost_loader *loader)
{
    for (; loader->uncounted.count; forget_first_uncounted(loader)) {
        const struct stored_queue *stored =
            stored_queue_find(loader->with.context, *RING_AT(&loader->uncounted, 0, struct bytes));
        if (stored && reader_awaits_count(stored))
            return false;
    }
    return true;
}

void vhost_loader_flush(struct vhost_loader *loader)
{
    if (!loader->awaited_read || !context_is_ready(loader->with.context) ||
        !watcher_has_read_all(loader->with.watcher, loader->awaited_read) ||
        !has_counted_loaded_queues(loader))
        return;
    loader->awaited_read = 0;
    review_hurry(loader);
    delayed_start_over(loader->with.delayed);
    storage_open_vhosts(loader->with.context->journal);
}

/* After a failure the vhost is still this server's, and is loaded again. */
static void on_given_up(void *heartbeat, PGresult *const *results, const struct failure *failure)
{
    (void)results;
    if (!failure)
        heartbeat_hurry(heartbeat);
}

void vhost_loader_give_up(struct vhost_loader *loader, struct bytes vhost)
{
    assert(loader->with.heartbeat);
    if (!context_is_ready(loader->with.context) || !loader->with.connection->is_up)
        return;
    json_t *names = json_pack("[s%]", vhost.data, vhost.size);
    send_with_names(loader->with.connection, "give_up", names);
    pg_commit(loader->with.connection, on_given_up, loader->with.heartbeat);
    json_decref(names);
}
