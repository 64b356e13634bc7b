#include "store/writer/transaction.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/memory.h"
#include "store/writer/catalog_changes.h"
#include "store/writer/cursor_task.h"
#include "store/writer/delay_changes.h"

/* A single unit may pass any of these. */
enum {
    MOST_ROWS = 16384,
    MOST_BYTES = 8 << 20,
    MOST_QUEUES = 256, /* each takes a few of PostgreSQL's locks */
    MOST_COST = 256,
    QUEUE_CREATION_COST = 32,
    MODE_STEP_COST = 16,
};

/* Purges are apart from messages, since a cursor covers no event of its own transaction. */
enum content {
    CONTENT_CATALOG,
    CONTENT_CURSOR_TASKS,
    CONTENT_PURGES,
    CONTENT_ACTION,
    CONTENT_MESSAGES
};

static enum content content_of(const struct change *change)
{
    return change_is_to_catalog(change) ? CONTENT_CATALOG
           : change->task               ? CONTENT_CURSOR_TASKS
           : change->action             ? CONTENT_ACTION
           : change->purges             ? CONTENT_PURGES
                                        : CONTENT_MESSAGES;
}

static struct queue_batch *batch_for(struct transaction *transaction, struct stored_queue *stored)
{
    if (!stored->batch) {
        stored->batch = queue_batch_create(stored, transaction);
        transaction->batches = grow_array(transaction->batches, &transaction->batch_capacity,
                                          transaction->batch_count + 1, sizeof stored->batch);
        transaction->batches[transaction->batch_count++] = stored->batch;
    }
    assert(stored->batch->transaction == transaction);
    return stored->batch;
}

static void add_task(struct transaction *transaction, struct change *change)
{
    struct cursor_work work = cursor_task_start(change->task);
    if (!work.saves && !work.copy_before) {
        cursor_task_complete(change->task);
        return;
    }
    struct queue_batch *batch = batch_for(transaction, cursor_task_queue(change->task));
    batch->saves = work.saves;
    batch->applies_mode = work.steps;
    if (work.copy_before) {
        queue_batch_copy_forward(batch, work.copy_before, MOST_ROWS, MOST_BYTES);
        transaction->cost += MOST_COST;
    }
    transaction->cost += work.steps ? MODE_STEP_COST : 0;
    change_list_add(&transaction->changes, change);
    transaction->units++;
}

static void add_row(struct transaction *transaction, const struct change *change)
{
    if (change->kind == CHANGE_RELEASE_RETRIES)
        transaction->rows +=
            (size_t)lesser(storage_stored_retries(change->queues[0]), MOST_RELEASED_RETRIES);
    if (!change->message && !change_copies_entry(change))
        return;
    transaction->rows++;
    transaction->bytes +=
        change->message ? message_footprint(change->message) : storage_entry(change->entry).size;
}

static void add_leading(struct transaction *transaction, struct queue_batch *batch, size_t bytes)
{
    bool was_bulk = batch->leading_bytes >= BULK_BYTES;
    batch->leading_bytes += bytes;
    transaction->bulk_queues += !was_bulk && batch->leading_bytes >= BULK_BYTES;
}

static void add_change(struct transaction *transaction, struct change *change)
{
    change_list_add(&transaction->changes, change);
    transaction->units += !change->joined;
    if (change_is_to_catalog(change)) {
        transaction->cost += change->kind == CHANGE_CREATE_QUEUE ? QUEUE_CREATION_COST : 1;
        return;
    }
    if (change->checks)
        key_batch_add(&transaction->keys, change);
    if (change->action)
        transaction->action = action_batch_create(change);
    if (change->kind == CHANGE_DELAY)
        add_row(transaction, change);
    for (size_t i = 0; i < change->queue_count; i++) {
        struct stored_queue *stored = storage_attached(change->queues[i]);
        transaction->has_unstored_queue |= !stored;
        if (!stored)
            continue;
        queue_batch_add(batch_for(transaction, stored), change);
        transaction->hands_back |= stored->batch->hands_back;
        transaction->inserts |= change->kind == CHANGE_APPEND;
        add_row(transaction, change);
        if (i == 0 && change->message)
            add_leading(transaction, stored->batch, message_footprint(change->message));
    }
    if (change->entry)
        storage_set_removing(change->entry, true);
}

void transaction_take_unit(struct transaction *transaction, struct change_list *from)
{
    assert(transaction->statements == 0);
    if (from->first->task) {
        add_task(transaction, change_list_pop(from));
        return;
    }
    for (bool goes_on = true; goes_on;) {
        assert(from->first);
        goes_on = from->first->joined;
        add_change(transaction, change_list_pop(from));
    }
}

static bool is_to_catalog(const struct transaction *transaction)
{
    return transaction->changes.first && change_is_to_catalog(transaction->changes.first);
}

bool transaction_has_room_for(const struct transaction *transaction, const struct change *next)
{
    return transaction_is_empty(transaction) ||
           (content_of(next) == content_of(transaction->changes.first) && !transaction->action &&
            transaction->rows < MOST_ROWS && transaction->bytes < MOST_BYTES &&
            transaction->cost < MOST_COST && transaction->batch_count < MOST_QUEUES);
}

static const struct queue_batch *batch_of(const struct change *change, size_t index)
{
    const struct stored_queue *stored =
        change->task ? cursor_task_queue(change->task) : storage_attached(change->queues[index]);
    return stored ? stored->batch : NULL;
}

bool transaction_precedes(const struct transaction *transaction, const struct change *next)
{
    assert(!is_to_catalog(transaction));
    for_each_in_unit (change, next) {
        if (change->follows_all && !transaction_is_empty(transaction))
            return true;
        for (size_t i = 0; i < change->queue_count; i++) {
            const struct queue_batch *batch = batch_of(change, i);
            if ((batch && batch->transaction == transaction) ||
                (transaction->has_unstored_queue && !storage_is_durable(change->queues[i])))
                return true;
        }
    }
    return false;
}

bool transaction_lacks_queue(const struct transaction *transaction)
{
    for (const struct change *change = transaction->changes.first; change; change = change->next)
        for (size_t i = 0; change->kind == CHANGE_APPEND && i < change->queue_count; i++)
            if (!storage_attached(change->queues[i]) && storage_is_durable(change->queues[i]))
                return true;
    return false;
}

const struct stored_queue *transaction_marked_queue(const struct transaction *transaction)
{
    if (transaction->action)
        return action_batch_marked_queue(transaction->action);
    for (size_t i = 0; i < transaction->batch_count; i++)
        if (queue_batch_adds_events(transaction->batches[i]))
            return transaction->batches[i]->stored;
    return NULL;
}

static void send_plain(struct transaction *transaction, const struct write_target *target,
                       const char *statement)
{
    transaction->statements++;
    pg_send(target->connection, statement, NULL);
}

void transaction_set_mark(struct transaction *transaction, int64_t node, uint64_t serial)
{
    snprintf(transaction->mark, sizeof transaction->mark, "%" PRId64 ".%" PRIu64, node, serial);
}

static void leave_out_duplicates(struct transaction *transaction)
{
    for (size_t i = 0; i < transaction->batch_count; i++)
        transaction->batches[i]->insert.count = 0;
    for_each_change (change, &transaction->changes) {
        for (size_t i = 0; change->kind == CHANGE_APPEND && i < change->queue_count; i++) {
            const struct stored_queue *stored = storage_attached(change->queues[i]);
            if (stored && (!change->checks || key_check_passes(change->checks->conditions[i])))
                insert_add(&stored->batch->insert, change->message);
        }
    }
}

/* Returns false, having sent nothing, once all checks are decided. */
static bool send_checks(struct transaction *transaction, const struct write_target *target)
{
    if (!key_batch_gather(&transaction->keys, transaction->changes.first)) {
        transaction->keys.has_checks = false;
        leave_out_duplicates(transaction);
        return false;
    }
    if (!transaction->has_begun)
        send_plain(transaction, target, "begin");
    transaction->has_begun = true;
    transaction->statements += key_batch_send(&transaction->keys, target->connection);
    transaction->key_statements = transaction->statements;
    return true;
}

void transaction_note_results(struct transaction *transaction, PGresult *const *results)
{
    key_batch_apply(&transaction->keys, results + transaction->key_statements);
}

static void begin_appends(struct transaction *transaction, const struct write_target *target)
{
    for (size_t i = 0; i < transaction->batch_count; i++)
        insert_announce(&transaction->batches[i]->insert, transaction->batches[i]->stored,
                        target->prepared);
    send_plain(transaction, target, "begin_appends");
    transaction->statements += prepared_inserts_check(target->prepared, target->connection);
    transaction->opening_statements = transaction->statements - transaction->key_statements;
}

bool transaction_send(struct transaction *transaction, struct write_target *target, int64_t node)
{
    assert(!transaction_is_empty(transaction) && *transaction->mark);
    target->sent = &transaction->sent;
    transaction->has_begun |= target->has_begun;
    if (transaction->keys.has_checks && send_checks(transaction, target))
        return false;
    if (transaction->action && action_batch_send(transaction->action, target, transaction->mark))
        return false;
    if (is_to_catalog(transaction))
        transaction->statements =
            catalog_changes_send(transaction->changes.first, target->connection);
    if (transaction->inserts && transaction->statements == transaction->key_statements)
        begin_appends(transaction, target);
    const struct stored_queue *marked = transaction_marked_queue(transaction);
    while (transaction->batches_sent < transaction->batch_count) {
        struct queue_batch *batch = transaction->batches[transaction->batches_sent];
        if (target->budget <= 0 ||
            !queue_batch_send(batch, target, transaction->mark, batch->stored == marked))
            return false;
        transaction->statements += queue_batch_statements(batch);
        transaction->batches_sent++;
    }
    transaction->statements +=
        delay_changes_send(transaction->changes.first, node, target->connection);
    if (!transaction->inserts)
        send_plain(transaction, target, "own_txid");
    return true;
}

size_t transaction_sent_statements(const struct transaction *transaction)
{
    bool is_amid_batch = transaction->batches_sent < transaction->batch_count;
    return transaction->statements +
           (is_amid_batch ? transaction->batches[transaction->batches_sent]->insert.statements : 0);
}

int64_t transaction_id(const struct transaction *transaction, PGresult *const *results)
{
    size_t index = transaction->inserts ? transaction->key_statements : transaction->statements - 1;
    struct row row = row_of(results[index], 0);
    return row_integer(&row);
}

bool transaction_apply(const struct transaction *transaction, struct store_context *context,
                       struct prepared_inserts *prepared, PGresult *const *results)
{
    if (is_to_catalog(transaction))
        catalog_changes_apply(transaction->changes.first, context, results);
    int64_t txid = transaction_id(transaction, results);
    results += transaction->key_statements + transaction->opening_statements;
    if (transaction->inserts)
        prepared_inserts_apply(prepared, results[-1]);
    bool must_count = false;
    for (size_t i = 0; i < transaction->batch_count; i++) {
        must_count |= queue_batch_apply(transaction->batches[i], txid, results);
        results += queue_batch_statements(transaction->batches[i]);
    }
    return must_count;
}

static const struct queue_batch *batch_at(const struct transaction *transaction, size_t statement)
{
    size_t start = transaction->key_statements + transaction->opening_statements;
    size_t end = start;
    for (size_t i = 0; statement >= start && i < transaction->batch_count; i++) {
        end += queue_batch_statements(transaction->batches[i]);
        if (statement < end || i == transaction->batches_sent)
            return transaction->batches[i];
    }
    return NULL;
}

static bool is_in_batch(const struct change *change, const struct queue_batch *batch)
{
    for (size_t i = 0; i < change->queue_count; i++)
        if (batch_of(change, i) == batch)
            return true;
    return false;
}

/* A queue's later messages wait for its first anyway, and need not be sent with each new try. */
static bool is_to_blame(const struct change *change, const struct queue_batch *batch, bool is_first)
{
    if (!batch)
        return change->kind == CHANGE_DELAY || change->kind == CHANGE_RELEASE;
    if (change->kind == CHANGE_MOVE && batch->moved.count)
        return true;
    return is_in_batch(change, batch) && (is_first || change->kind != CHANGE_APPEND);
}

static void note_failure(struct change *change, int64_t now)
{
    if (!change->first_failed_at)
        change->first_failed_at = now;
}

void transaction_blame(struct transaction *transaction, size_t statement, int64_t now)
{
    const struct queue_batch *batch = batch_at(transaction, statement);
    size_t index = 0;
    bool has_blamed = false;
    size_t round = transaction->key_statements - map_count(&transaction->keys.scopes);
    for_each_change (change, &transaction->changes) {
        if (is_to_catalog(transaction) ? index++ == statement
            : statement < transaction->key_statements
                ? key_batch_has(&transaction->keys, statement - round, change)
                : is_to_blame(change, batch, !has_blamed)) {
            note_failure(change, now);
            has_blamed = true;
        }
    }
    if (!has_blamed)
        note_failure(transaction->changes.first, now);
}

/* Returns the changes. */
static struct change_list clear(struct transaction *transaction, bool has_committed)
{
    if (transaction->action)
        action_batch_destroy(transaction->action, has_committed);
    for (size_t i = 0; i < transaction->batch_count; i++) {
        transaction->batches[i]->stored->batch = NULL;
        queue_batch_destroy(transaction->batches[i], has_committed);
    }
    free(transaction->batches);
    sent_messages_free(&transaction->sent);
    key_batch_free(&transaction->keys);
    struct change_list changes = transaction->changes;
    *transaction = (struct transaction){0};
    for (const struct change *change = changes.first; change && !has_committed;
         change = change->next)
        if (change->entry)
            storage_set_removing(change->entry, false);
    return changes;
}

void transaction_complete(struct transaction *transaction, struct journal *journal,
                          const char *failure)
{
    for (struct change_list changes = clear(transaction, !failure); changes.first;) {
        struct change *change = change_list_pop(&changes);
        if (change->task)
            cursor_task_complete(change->task);
        else
            storage_complete(journal, change, failure);
    }
}

struct change_list transaction_put_back(struct transaction *transaction)
{
    struct change_list changes = clear(transaction, false);
    for_each_change (change, &changes)
        if (change->task)
            cursor_task_put_back(change->task);
    return changes;
}
