#include "store/writer/queue_batch.h"

#include "store/pgque/address.h"
#include "store/pgque/cursor.h"
#include "store/pgque/pending.h"
#include "store/pgque/queue_mode.h"
#include "store/pgque/sequence.h"
#include "store/pgque/stored_stream.h"
#include "store/pgque/tick_schedule.h"
#include "store/reader/reader.h"
#include "store/writer/save_schedule.h"

static void add_entry(struct entry_list *list, struct entry *entry)
{
    list->entries =
        grow_array(list->entries, &list->capacity, list->count + 1, sizeof(struct entry *));
    list->entries[list->count++] = entry;
}

struct queue_batch *queue_batch_create(struct stored_queue *stored,
                                       const struct transaction *transaction)
{
    struct queue_batch *batch = allocate_zeroed(sizeof *batch);
    batch->transaction = transaction;
    batch->stored = stored_queue_retain(stored);
    return batch;
}

void queue_batch_destroy(struct queue_batch *batch, bool has_committed)
{
    if (batch->saves && !has_committed)
        storage_mark_unsaved(batch->stored->queue);
    for (size_t i = 0; i < batch->copied.count; i++)
        storage_unpin(batch->stored->queue, batch->copied.entries[i]);
    finished_batch_end(&batch->finished, batch->stored, has_committed);
    stored_queue_release(batch->stored);
    insert_free(&batch->insert);
    free(batch->copied.entries);
    free(batch->moved.entries);
    retry_batch_free(&batch->retries);
    free(batch);
}

void queue_batch_add(struct queue_batch *batch, const struct change *change)
{
    if (change->kind == CHANGE_APPEND) {
        insert_add(&batch->insert, change->message);
        return;
    }
    if (change->checks) /* which the transaction sends */
        return;
    batch->saves = true;
    batch->purges |= change->purges;
    batch->claims |= change->kind == CHANGE_CLAIM;
    batch->counts_unclaimed |= change->kind == CHANGE_COUNT_UNCLAIMED;
    batch->applies_mode |= batch->claims || batch->counts_unclaimed;
    retry_batch_add(&batch->retries, change);
    if (change_copies_entry(change))
        reader_note_use(batch->stored, change->entry);
    if (change->entry)
        finished_batch_add(&batch->finished, batch->stored, change->entry);
    if (change->kind == CHANGE_MOVE) {
        add_entry(&batch->moved, change->entry);
        batch->hands_back |= !*storage_move_reason(change->entry);
    }
}

void queue_batch_copy_forward(struct queue_batch *batch, int64_t before_txid, size_t most_rows,
                              size_t most_bytes)
{
    size_t bytes = 0;
    for (struct entry *entry = NULL; batch->copied.count < most_rows && bytes <= most_bytes &&
                                     (entry = storage_next_entry(batch->stored->queue, entry));) {
        if (storage_entry(entry).event.txid >= before_txid || storage_is_removing(entry))
            continue;
        storage_pin(entry);
        add_entry(&batch->copied, entry);
        bytes += storage_entry(entry).size;
    }
}

static struct key_list keys_of(const struct entry_list *list)
{
    struct key_list keys = {0};
    for (size_t i = 0; i < list->count; i++)
        key_list_add(&keys, storage_entry(list->entries[i]).event);
    return keys;
}

static void send_copies(const struct queue_batch *batch, struct pg_connection *connection)
{
    struct parameters parameters = {0};
    struct key_list keys = keys_of(&batch->copied);
    parameter_bytes(&parameters, batch->stored->name);
    parameter_keys(&parameters, &keys);
    parameter_addresses(&parameters, &keys.addresses);
    pg_send(connection, "copy_forward", &parameters);
}

static void send_moves(const struct queue_batch *batch, struct pg_connection *connection,
                       const char *mark)
{
    struct array deliveries = {0};
    struct array reasons = {0};
    for (size_t i = 0; i < batch->moved.count; i++) {
        struct saved_entry entry = storage_entry(batch->moved.entries[i]);
        array_add_integer(&deliveries, entry.deliveries ? entry.deliveries : entry.suspect);
        array_add_text(&reasons, bytes_of_text(storage_move_reason(batch->moved.entries[i])));
    }
    struct parameters parameters = {0};
    struct key_list keys = keys_of(&batch->moved);
    parameter_bytes(&parameters, batch->stored->name);
    parameter_keys(&parameters, &keys);
    parameter_integers(&parameters, &deliveries);
    parameter_texts(&parameters, &reasons);
    parameter_bytes(&parameters, bytes_of_text(mark));
    parameter_addresses(&parameters, &keys.addresses);
    pg_send(connection, "move", &parameters);
}

static void send_save(struct queue_batch *batch, struct pg_connection *connection, const char *mark)
{
    struct stored_queue *stored = batch->stored;
    saves_note_sent(stored);
    reader_catch_up(stored);
    finished_batch_send(&batch->finished, stored, connection);
    struct parameters parameters = {0};
    pg_send(connection,
            cursor_encode(stored, reader_is_counted(stored), batch->purges, &parameters),
            &parameters);
    retry_batch_send(&batch->retries, stored, connection, batch->purges, mark);
    batch->applies_mode |= !mode_is_own(stored);
    if (!batch->applies_mode)
        return;
    batch->sent_mode = mode_encode(stored, batch->claims, batch->counts_unclaimed, &parameters);
    pg_send(connection, "apply_mode", &parameters);
}

/* A stream's offsets need to know which transactions committed before this one. The watcher may
 * learn of them only afterwards. */
static bool takes_snapshot(const struct queue_batch *batch)
{
    return batch->insert.count && batch->stored->options.is_stream;
}

bool queue_batch_send(struct queue_batch *batch, struct write_target *target, const char *mark,
                      bool is_marked)
{
    assert(batch->saves || !(batch->applies_mode || batch->moved.count));
    batch->insert.is_alone = !batch->saves && !batch->copied.count;
    if (!insert_send(&batch->insert, batch->stored, target, is_marked ? mark : NULL))
        return false;
    if (takes_snapshot(batch))
        pg_send(target->connection, "finished", NULL);
    if (batch->copied.count)
        send_copies(batch, target->connection);
    if (batch->moved.count)
        send_moves(batch, target->connection, mark);
    if (batch->saves)
        send_save(batch, target->connection, mark);
    return true;
}

size_t queue_batch_statements(const struct queue_batch *batch)
{
    return batch->insert.statements + takes_snapshot(batch) + (batch->copied.count > 0) +
           (batch->moved.count > 0) + batch->finished.is_sent + batch->saves +
           retry_batch_statements(&batch->retries) + batch->applies_mode;
}

static void apply_snapshot(const struct queue_batch *batch, int64_t txid, const PGresult *result)
{
    struct row row = row_of(result, 0);
    struct range_set finished = {0};
    row_set(&row, &finished);
    stream_note_own_commit(batch->stored, &finished, txid, batch->insert.count);
    range_set_free(&finished);
}

static void apply_copies(const struct queue_batch *batch, const PGresult *result)
{
    struct row row = row_of(result, 0);
    int64_t txid = row_integer(&row);
    struct integers ids = row_integers(&row);
    sequence_note_all_seen(batch->stored, ids);
    for (size_t i = 0; i < ids.count && i < batch->copied.count; i++)
        storage_set_event(batch->copied.entries[i],
                          (struct event_key){.txid = txid, .id = integer_at(ids, i)});
    storage_mark_unsaved(batch->stored->queue);
}

/* Returns whether the queue has just become `own`: what it gained is then still to be counted. */
static bool apply_mode(const struct queue_batch *batch, const PGresult *result)
{
    unsigned outcome =
        mode_note_applied(batch->stored, batch->sent_mode, batch->counts_unclaimed, result);
    if (outcome & MODE_HAS_CHANGED)
        ticks_note_subscriptions(batch->stored);
    if (outcome & MODE_HAS_CLAIMED) {
        reader_count(batch->stored);
        storage_mark_unsaved(batch->stored->queue);
    }
    return (outcome & MODE_HAS_CHANGED) && batch->sent_mode == MODE_OWN;
}

bool queue_batch_apply(const struct queue_batch *batch, int64_t txid, PGresult *const *results)
{
    struct stored_queue *stored = batch->stored;
    if (!stored_queue_is_live(stored))
        return false;
    bool must_count = batch->hands_back && mode_takes_all(stored);
    if (takes_snapshot(batch))
        apply_snapshot(batch, txid, results[batch->insert.statements]);
    if (batch->insert.count && !must_count)
        insert_apply(&batch->insert, stored, txid, results);
    if (batch->copied.count)
        apply_copies(batch, results[batch->insert.statements + takes_snapshot(batch)]);
    if (batch->saves) {
        ticks_advance_later(stored);
        mode_note_saved(stored);
        pending_note_committed(stored);
        size_t end = queue_batch_statements(batch) - batch->applies_mode;
        retry_batch_apply(&batch->retries, stored,
                          results + end - retry_batch_statements(&batch->retries));
    }
    if (batch->applies_mode)
        must_count |= apply_mode(batch, results[queue_batch_statements(batch) - 1]);
    return must_count;
}
