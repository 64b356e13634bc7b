#include "store/writer/delayed_retries.h"

#include "base/memory.h"
#include "base/ring.h"
#include "store/pgque/address.h"
#include "store/pgque/sequence.h"

enum { MOST_RELEASED_BYTES = 2 << 20 };

/* _release_retries gives these numbers for each row. */
enum { ROW_DUE, ROW_ID, COPY_ID, COPY_LEVEL, COPY_DELIVERIES, COPY_SIZE, RELEASED_NUMBERS };

struct row_key {
    int64_t due;
    int64_t id;
};

/* Times are as in `due_ms`. */
struct retry_rows {
    struct ring released; /* struct row_key, until their deletion is known to have committed */
    int64_t first_due;    /* of the rows that the last release left, or earlier */
    int64_t first_new;    /* of those that were sent after it */
};

void delayed_retries_create(struct stored_queue *stored)
{
    stored->retries = allocate_zeroed(sizeof *stored->retries);
}

void delayed_retries_free(struct stored_queue *stored)
{
    ring_free(&stored->retries->released);
    free(stored->retries);
}

void retry_batch_add(struct retry_batch *batch, const struct change *change)
{
    batch->releases |= change->kind == CHANGE_RELEASE_RETRIES;
    if (change->kind != CHANGE_DELAY_RETRY)
        return;
    batch->delays = grow_array(batch->delays, &batch->delay_capacity, batch->delay_count + 1,
                               sizeof(struct change *));
    batch->delays[batch->delay_count++] = change;
}

void retry_batch_free(struct retry_batch *batch)
{
    free(batch->delays);
}

static void send_purge(const struct stored_queue *stored, struct pg_connection *connection)
{
    struct parameters parameters = {0};
    parameter_bytes(&parameters, stored->name);
    pg_send(connection, "purge_retries", &parameters);
}

static void send_deletion(const struct stored_queue *stored, struct pg_connection *connection)
{
    const struct ring *released = &stored->retries->released;
    struct array dues = {0};
    struct array ids = {0};
    for (size_t i = 0; i < released->count; i++) {
        array_add_integer(&dues, RING_AT(released, i, struct row_key)->due);
        array_add_integer(&ids, RING_AT(released, i, struct row_key)->id);
    }
    struct parameters parameters = {0};
    parameter_bytes(&parameters, stored->name);
    parameter_integers(&parameters, &dues);
    parameter_integers(&parameters, &ids);
    pg_send(connection, "forget_retries", &parameters);
}

bool delayed_retries_send_deletion(const struct stored_queue *stored,
                                   struct pg_connection *connection)
{
    if (stored->retries->released.count)
        send_deletion(stored, connection);
    return stored->retries->released.count > 0;
}

static void send_release(const struct stored_queue *stored, struct pg_connection *connection)
{
    struct retry_rows *rows = stored->retries;
    const struct store_context *context = stored->context;
    rows->first_due = lesser(rows->first_due, rows->first_new);
    rows->first_new = NEVER;
    struct parameters parameters = {0};
    parameter_bytes(&parameters, stored->name);
    parameter_integer(&parameters, rows->first_due);
    parameter_integer(&parameters,
                      due_time_reached(&context->database_clock, context_now(context)));
    parameter_integer(&parameters,
                      lesser((int64_t)storage_retry_room(stored->queue), MOST_RELEASED_RETRIES));
    parameter_integer(&parameters, MOST_RELEASED_BYTES);
    pg_send(connection, "release_retries", &parameters);
}

static void send_delays(const struct retry_batch *batch, const struct stored_queue *stored,
                        struct pg_connection *connection, const char *mark)
{
    enum { COLUMNS = 4 };
    struct key_list keys = {0};
    struct array columns[COLUMNS] = {0};
    for (size_t i = 0; i < batch->delay_count; i++) {
        struct saved_entry entry = storage_entry(batch->delays[i]->entry);
        int64_t due = batch->delays[i]->stored_due;
        const int64_t values[COLUMNS] = {due, entry.level, entry.deliveries, entry.size};
        for (size_t column = 0; column < COLUMNS; column++)
            array_add_integer(&columns[column], values[column]);
        key_list_add(&keys, entry.event);
        stored->retries->first_new = lesser(stored->retries->first_new, due);
    }
    struct parameters parameters = {0};
    parameter_bytes(&parameters, stored->name);
    parameter_keys(&parameters, &keys);
    for (size_t column = 0; column < COLUMNS; column++)
        parameter_integers(&parameters, &columns[column]);
    parameter_bytes(&parameters, bytes_of_text(mark));
    parameter_addresses(&parameters, &keys.addresses);
    pg_send(connection, "delay_retries", &parameters);
}

/* A release must not see the rows of the last one, nor those that the broker has yet to count. */
void retry_batch_send(struct retry_batch *batch, struct stored_queue *stored,
                      struct pg_connection *connection, bool purges, const char *mark)
{
    bool deletes_all = purges && storage_stored_retries(stored->queue);
    batch->deletes = deletes_all || stored->retries->released.count;
    if (deletes_all)
        send_purge(stored, connection);
    else if (batch->deletes)
        send_deletion(stored, connection);
    if (batch->releases)
        send_release(stored, connection);
    if (batch->delay_count)
        send_delays(batch, stored, connection, mark);
}

static void load_released(struct stored_queue *stored, int64_t txid, const int64_t *numbers)
{
    *RING_PUSH(&stored->retries->released, struct row_key) =
        (struct row_key){numbers[ROW_DUE], numbers[ROW_ID]};
    sequence_note_seen(stored, numbers[COPY_ID], numbers[COPY_ID] + 1);
    storage_load_retry(stored->queue, (struct saved_entry){
                                          .event = {.txid = txid, .id = numbers[COPY_ID]},
                                          .size = (uint32_t)numbers[COPY_SIZE],
                                          .deliveries = (uint32_t)numbers[COPY_DELIVERIES],
                                          .level = (uint8_t)lesser(numbers[COPY_LEVEL],
                                                                   stored->options.max_priority)});
}

static void apply_release(struct stored_queue *stored, const PGresult *result)
{
    struct row row = row_of(result, 0);
    int64_t txid = row_integer(&row);
    int64_t next_due = stored->retries->first_due = row_integer(&row);
    struct integers released = row_integers(&row);
    for (size_t at = 0; at + RELEASED_NUMBERS <= released.count; at += RELEASED_NUMBERS) {
        int64_t numbers[RELEASED_NUMBERS];
        for (size_t i = 0; i < RELEASED_NUMBERS; i++)
            numbers[i] = integer_at(released, at + i);
        load_released(stored, txid, numbers);
    }
    storage_set_next_retry(stored->queue,
                           due_time_from_stored(&stored->context->database_clock, next_due));
}

void retry_batch_apply(const struct retry_batch *batch, struct stored_queue *stored,
                       PGresult *const *results)
{
    if (batch->deletes)
        ring_free(&stored->retries->released);
    if (batch->releases)
        apply_release(stored, results[batch->deletes]);
}
