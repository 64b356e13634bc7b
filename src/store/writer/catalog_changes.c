#include "store/writer/catalog_changes.h"

#include "store/pgque/cursor.h"
#include "store/reader/reader.h"

static const char *const statements[CHANGE_KIND_COUNT] = {
    [CHANGE_CREATE_QUEUE] = "create_queue",
    [CHANGE_DELETE_QUEUE] = "delete_queue",
    [CHANGE_CREATE_EXCHANGE] = "create_exchange",
    [CHANGE_DELETE_EXCHANGE] = "delete_exchange",
    [CHANGE_CREATE_BINDING] = "create_binding",
    [CHANGE_DELETE_BINDING] = "delete_binding",
    [CHANGE_ADD_MEMORY_ROUTE] = "add_memory_route",
    [CHANGE_CONFIGURE] = "configure_broker",
    [CHANGE_SET_TTL] = "change_ttl",
    [CHANGE_SET_DEDUPLICATION] = "set_deduplication",
    [CHANGE_SAVE_HISTORY] = "save_history",
};

/* Each value is a parameter, but a history's envelopes make one array and its bodies another. */
static void add_parameters(struct parameters *parameters, const struct change *change)
{
    bool is_history = change->kind == CHANGE_SAVE_HISTORY;
    size_t plain = is_history ? HISTORY_HEAD_VALUES : change->value_count;
    for (size_t i = 0; i < plain; i++)
        parameter_bytes(parameters, change->values[i]);
    for (size_t column = 0; is_history && column < 2; column++) {
        struct array array = {0};
        for (size_t i = plain + column; i < change->value_count; i += 2)
            array_add_text(&array, change->values[i]);
        parameter_blobs(parameters, &array);
    }
}

/* The next millisecond, which is later than the time of every event sent so far. A queue that
 * is not stored has no events. */
static void add_start_of_period(struct parameters *parameters, const struct stored_queue *stored)
{
    const struct database_clock *clock = stored ? &stored->context->database_clock : NULL;
    int64_t start = stored ? context_now(stored->context) + 1 : 0;
    parameter_integer(parameters, clock ? due_time_to_stored(clock, start) : 0);
    parameter_time(parameters, clock ? event_time_to_stored(clock, start) : 0);
}

size_t catalog_changes_send(const struct change *changes, struct pg_connection *connection)
{
    size_t count = 0;
    for (const struct change *change = changes; change; change = change->next, count++) {
        assert(change_is_to_catalog(change));
        struct parameters parameters = {0};
        add_parameters(&parameters, change);
        if (change->kind == CHANGE_SET_TTL)
            add_start_of_period(&parameters, storage_attached(change->queues[0]));
        pg_send(connection, statements[change->kind], &parameters);
    }
    return count;
}

static void open_created_queue(struct store_context *context, struct queue *queue, struct row *row)
{
    reader_count(cursor_restore(context, queue, row));
    if (row_boolean(row) && context->dropped_queues) /* it has the tables of one */
        context->dropped_queues--;
}

void catalog_changes_apply(const struct change *changes, struct store_context *context,
                           PGresult *const *results)
{
    for (const struct change *change = changes; change; change = change->next) {
        struct row row = row_of(*results++, 0);
        if (change->kind == CHANGE_CREATE_QUEUE)
            open_created_queue(context, change->queues[0], &row);
        else if (change->kind == CHANGE_DELETE_QUEUE && storage_attached(change->queues[0]))
            context->lifecycle->close(storage_attached(change->queues[0]));
        else if (change->kind == CHANGE_SET_TTL && storage_attached(change->queues[0]))
            ttl_history_read(&storage_attached(change->queues[0])->ttls, row_integers(&row));
        else if (change->kind == CHANGE_CONFIGURE)
            storage_apply_configuration(context->journal, row_bytes(&row));
    }
}
