#include "store/pgque/cursor.h"

#include "base/memory.h"
#include "base/timer.h"
#include "store/pgque/backlog_removal.h"
#include "store/pgque/backlog_saves.h"
#include "store/pgque/pending.h"
#include "store/pgque/queue_mode.h"
#include "store/pgque/sequence.h"

#define BACKLOG_FORMAT "{s:i, s:I, s:I, s:s, s:s, s:I}"

static struct tally tally_of(const struct backlog *backlog)
{
    return (struct tally){
        backlog->on_disk.count + backlog->cached_tally.count - backlog->leaving.count,
        backlog->on_disk.bytes + backlog->cached_tally.bytes - backlog->leaving.bytes};
}

static json_t *encode_backlog(const struct stored_queue *stored, unsigned level)
{
    const struct backlog *backlog = backlog_at(stored, level);
    struct range_set unread = {0};
    backlog_unread(stored, backlog, &unread);
    char *unread_text = set_to_text(&unread);
    char *slice_text = set_to_text(&backlog->slice);
    json_t *encoded =
        json_pack(BACKLOG_FORMAT, "level", (int)level, "count", (json_int_t)tally_of(backlog).count,
                  "bytes", (json_int_t)tally_of(backlog).bytes, "unread", unread_text, "slice",
                  slice_text, "after", (json_int_t)backlog->after_id);
    if (backlog->excess)
        json_object_set_new(encoded, "excess", json_integer(backlog->excess));
    free(unread_text);
    free(slice_text);
    range_set_free(&unread);
    return encoded;
}

char *cursor_encode_backlogs(const struct stored_queue *stored)
{
    json_t *list = json_array();
    for (unsigned level = 0; level <= stored->options.max_priority; level++) {
        const struct backlog *backlog = backlog_at(stored, level);
        if (backlog && tally_of(backlog).count > 0)
            json_array_append_new(list, encode_backlog(stored, level));
    }
    char *text = json_dumps(list, JSON_COMPACT);
    json_decref(list);
    return text;
}

const char *cursor_encode(struct stored_queue *stored, bool is_counted, bool purges,
                          struct parameters *parameters)
{
    static const char *const statements[] = {[PENDING_WHOLE] = "save",
                                             [PENDING_FOLDED] = "save_folded",
                                             [PENDING_CHANGES] = "save_changes"};
    const struct range_set *uncounted = backlogs_uncounted(stored);
    struct pending_save pending = pending_encode(stored, purges);
    int64_t oldest = lesser(backlogs_oldest_txid(stored), pending.oldest_txid);
    if (!purges) /* what it leaves out stays if it fails */
        backlogs_trim_suspect(stored, lesser(oldest, range_set_least(uncounted)));

    char *backlogs = purges ? format_text("[]") : cursor_encode_backlogs(stored);
    backlogs_note_save_sent(stored);
    parameter_bytes(parameters, stored->name);
    parameter_set(parameters, uncounted);
    parameter_set(parameters, backlogs_suspect(stored));
    parameter_owned_text(parameters, backlogs);
    parameter_integers(parameters,
                       pending.form == PENDING_CHANGES ? &pending.written : &pending.whole);
    parameter_integer(parameters, oldest);
    parameter_integer(parameters,
                      purges ? 0 : storage_ready_count(stored->queue) - backlogs_leaving(stored));
    parameter_integer(parameters, storage_unacked_count(stored->queue));
    parameter_set(parameters, mode_claimed_since_save(stored));
    parameter_integer(
        parameters, is_counted && mode_takes_all(stored) ? sequence_seen_id(stored, uncounted) : 0);
    parameter_integer(parameters, purges ? 0 : storage_departures(stored->queue));
    if (pending.form == PENDING_CHANGES) {
        parameter_integers(parameters, &pending.removed);
        parameter_integer(parameters, pending.number);
    }
    return statements[pending.form];
}

static uint8_t level_within(const struct stored_queue *stored, int64_t level)
{
    return (uint8_t)lesser(level, stored->options.max_priority);
}

static void restore_backlog(struct stored_queue *stored, json_t *encoded)
{
    int level = 0;
    json_int_t count = 0;
    json_int_t bytes = 0;
    json_int_t after = 0;
    const char *unread_text = "";
    const char *slice_text = "";
    json_unpack(encoded, BACKLOG_FORMAT, "level", &level, "count", &count, "bytes", &bytes,
                "unread", &unread_text, "slice", &slice_text, "after", &after);
    struct range_set unread = {0};
    struct range_set slice = {0};
    set_from_text(&unread, unread_text);
    set_from_text(&slice, slice_text);
    backlog_restore(stored, level_within(stored, level), (struct tally){count, bytes},
                    json_integer_value(json_object_get(encoded, "excess")), &unread, &slice, after);
    range_set_free(&unread);
    range_set_free(&slice);
}

struct stored_queue *cursor_restore(struct store_context *context, struct queue *queue,
                                    struct row *row)
{
    struct stored_queue *stored = context->lifecycle->open(context, queue, row_bytes(row));
    struct range_set txids = {0};
    row_set(row, &txids);
    backlogs_admit(stored, &txids);
    row_set(row, &txids);
    backlogs_add_suspect(stored, &txids);
    range_set_free(&txids);

    json_t *backlogs = json_loads(row_text(row), 0, NULL);
    for (size_t i = 0; i < json_array_size(backlogs); i++)
        restore_backlog(stored, json_array_get(backlogs, i));
    json_decref(backlogs);

    pending_restore(stored, row_integers(row));
    mode_restore(stored, row);
    ttl_history_read(&stored->ttls, row_integers(row));
    return stored;
}
