#include "store/writer/finished.h"

#include "base/memory.h"
#include "store/pgque/backlog.h"

enum { UNKNOWN_RETAIN = -1 };

/* Alike messages with consecutive ids, whose events one transaction wrote. */
struct run {
    int64_t txid;
    int64_t first_id;
    int64_t count;
    uint32_t deliveries;
    bool is_consumed;
};

struct finished {
    struct ring runs; /* not yet sent */
    json_t *purged;   /* likewise, the backlogs that were purged; or NULL */
    int64_t saved_retain;
};

void finished_create(struct stored_queue *stored)
{
    stored->finished = allocate_zeroed(sizeof *stored->finished);
    finished_review(stored);
}

void finished_free(struct stored_queue *stored)
{
    ring_free(&stored->finished->runs);
    json_decref(stored->finished->purged);
    free(stored->finished);
}

void finished_restore(struct stored_queue *stored, int64_t retain)
{
    stored->finished->saved_retain = retain;
    finished_review(stored);
}

void finished_review(struct stored_queue *stored)
{
    if (stored->finished->saved_retain != stored->options.retain)
        storage_mark_unsaved(stored->queue);
}

static void add_one(struct ring *runs, struct run added)
{
    if (added.first_id == INT64_MAX) /* a sender may choose it, and no range can hold it */
        return;
    struct run *last = runs->count ? RING_AT(runs, runs->count - 1, struct run) : NULL;
    if (last && last->txid == added.txid && last->first_id + last->count == added.first_id &&
        last->deliveries == added.deliveries && last->is_consumed == added.is_consumed)
        last->count++;
    else
        *RING_PUSH(runs, struct run) = added;
}

static void add_entry(struct ring *runs, const struct entry *entry)
{
    struct saved_entry saved = storage_entry(entry);
    add_one(runs, (struct run){saved.event.txid, saved.event.id, 1, saved.deliveries,
                               storage_is_consumed(entry)});
}

void finished_note(struct stored_queue *stored, const struct entry *entry)
{
    add_entry(&stored->finished->runs, entry);
}

static void add_purged(struct stored_queue *stored, unsigned level, const struct range_set *txids,
                       int64_t after_id, int64_t most)
{
    if (!txids->count)
        return;
    struct finished *finished = stored->finished;
    finished->purged = finished->purged ? finished->purged : json_array();
    char *text = set_to_text(txids);
    json_array_append_new(finished->purged,
                          json_pack("{s:s, s:i, s:[i, i], s:I, s:I}", "txids", text, "level",
                                    (int)level, "levels", stored->options.min_priority,
                                    stored->options.max_priority, "after", (json_int_t)after_id,
                                    "most", (json_int_t)most));
    free(text);
}

void finished_note_purge(struct stored_queue *stored)
{
    for (unsigned level = 0; stored->options.retain && level <= stored->options.max_priority;
         level++) {
        const struct backlog *backlog = backlog_at(stored, level);
        int64_t count = backlog ? backlog->on_disk.count + backlog->cached_tally.count : 0;
        if (!count)
            continue;
        struct range_set unread = {0};
        backlog_unread(stored, backlog, &unread);
        range_set_remove_all(&unread, backlogs_uncounted(stored));
        add_purged(stored, level, &unread, BEFORE_ALL_IDS, count);
        if (backlog->on_disk.count)
            add_purged(stored, level, &backlog->slice, backlog->after_id, count);
        range_set_free(&unread);
    }
}

void finished_batch_add(struct finished_batch *batch, const struct stored_queue *stored,
                        const struct entry *entry)
{
    if (stored->options.retain && !storage_comes_back(entry))
        add_entry(&batch->removed_runs, entry);
}

void finished_batch_add_event(struct finished_batch *batch, const struct stored_queue *stored,
                              struct event_key event, uint32_t deliveries)
{
    if (stored->options.retain)
        add_one(&batch->removed_runs, (struct run){event.txid, event.id, 1, deliveries, false});
}

static void add_numbers(struct array *numbers, const struct ring *runs)
{
    for (size_t i = 0; i < runs->count; i++) {
        const struct run *run = RING_AT(runs, i, struct run);
        array_add_integer(numbers, run->txid);
        array_add_integer(numbers, run->first_id);
        array_add_integer(numbers, run->count);
        array_add_integer(numbers, run->deliveries);
        array_add_integer(numbers, run->is_consumed);
    }
}

static void send_record(const struct finished_batch *batch, const struct stored_queue *stored,
                        struct pg_connection *connection)
{
    struct array numbers = {0};
    add_numbers(&numbers, &batch->runs);
    add_numbers(&numbers, &batch->removed_runs);
    char *purged = batch->purged ? json_dumps(batch->purged, JSON_COMPACT) : format_text("[]");
    struct parameters parameters = {0};
    parameter_bytes(&parameters, stored->name);
    parameter_integer(&parameters, stored->options.retain);
    parameter_integers(&parameters, &numbers);
    parameter_owned_text(&parameters, purged);
    pg_send(connection, "record_finished", &parameters);
}

void finished_batch_send(struct finished_batch *batch, struct stored_queue *stored,
                         struct pg_connection *connection)
{
    struct finished *finished = stored->finished;
    if (!finished->runs.count && !finished->purged && !batch->removed_runs.count &&
        finished->saved_retain == stored->options.retain)
        return;
    batch->runs = finished->runs;
    batch->purged = finished->purged;
    batch->retain = stored->options.retain;
    batch->is_sent = true;
    *finished = (struct finished){.saved_retain = UNKNOWN_RETAIN};
    send_record(batch, stored, connection);
}

bool finished_batch_send_removed(struct finished_batch *batch, const struct stored_queue *stored,
                                 struct pg_connection *connection)
{
    if (!batch->removed_runs.count)
        return false;
    send_record(batch, stored, connection);
    ring_free(&batch->removed_runs);
    return true;
}

static void put_back(const struct finished_batch *batch, struct finished *finished)
{
    for (size_t i = 0; i < batch->runs.count; i++)
        *RING_PUSH(&finished->runs, struct run) = *RING_AT(&batch->runs, i, struct run);
    if (finished->purged)
        json_array_extend(finished->purged, batch->purged);
    else
        finished->purged = json_incref(batch->purged);
}

void finished_batch_end(struct finished_batch *batch, struct stored_queue *stored,
                        bool has_committed)
{
    if (batch->is_sent && has_committed)
        stored->finished->saved_retain = batch->retain;
    else if (batch->is_sent)
        put_back(batch, stored->finished);
    ring_free(&batch->runs);
    ring_free(&batch->removed_runs);
    json_decref(batch->purged);
}
