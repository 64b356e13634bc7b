#include "store/maintenance/rotate.h"

#include "store/pgque/backlog_keys.h"
#include "store/pgque/rotation.h"
#include "store/pgque/tick_schedule.h"
#include "store/reader/reader.h"
#include "store/writer/save_schedule.h"

enum {
    TRIES_IN_A_PERIOD = 4,
    LONGEST_RECHECK_MS = 15000,
    LEAST_OVERDUE_TO_LOG_MS = 1500,
    TRIES_FOR_A_TICK = 4,
    /* More than this, or a backlog on disk, is copied only if the tables are COPY_PAYOFF times its
     * size. They stay below that with a backlog that consumers keep passing through. */
    ALWAYS_COPIED_BYTES = 1 << 20,
    COPY_PAYOFF = 2,
    MOST_ENTRIES = 1 << 17, /* each save walks them all */
    MOST_UNCOPIED = 16384,  /* each may be a run of its own in the cursor */
};

/* The messages that keep the cursor before a transaction. */
struct old_messages {
    struct tally entries;
    struct tally backlog; /* with the newer messages of the same levels */
    int64_t all_entries;  /* old or not */
};

static struct old_messages messages_before(const struct stored_queue *stored, int64_t horizon)
{
    struct old_messages old = {.backlog = backlogs_reaching_before(stored, horizon)};
    for (const struct entry *at = NULL; (at = storage_next_entry(stored->queue, at));) {
        struct saved_entry entry = storage_entry(at);
        if (entry.event.txid < horizon)
            old.entries = (struct tally){old.entries.count + 1, old.entries.bytes + entry.size};
        old.all_entries++;
    }
    return old;
}

/* Earlier copies, or long headers, can make the tables that large with no space to be won. So some
 * of it must have come by traffic. */
static bool is_worth_copying(const struct stored_queue *stored, const struct old_messages *old,
                             int64_t table_bytes)
{
    size_t weight = tally_weight(old->entries) + tally_weight(old->backlog);
    if (old->backlog.count == 0 && weight <= ALWAYS_COPIED_BYTES)
        return true;
    return (size_t)table_bytes >= COPY_PAYOFF * weight && rotation_may_hold(stored, weight / 4);
}

static bool has_room_for_keys(const struct stored_queue *stored, const struct old_messages *old)
{
    return old->all_entries + old->backlog.count <= MOST_ENTRIES &&
           backlogs_have_room_for_keys(stored, old->backlog.count);
}

static void load_keys(struct stored_queue *stored, int64_t before_txid, int64_t most)
{
    backlogs_ask_for_keys(stored, before_txid, most);
    reader_load(stored);
}

/* Takes a step to have the cursor let go of the transactions before `horizon`. Returns false if
 * that is left to the queue's consumers. */
static bool move_cursor_past(struct stored_queue *stored, int64_t horizon, int64_t table_bytes)
{
    struct old_messages old = messages_before(stored, horizon);
    bool ends_soon =
        backlogs_take_read_count(stored, horizon) * TRIES_IN_A_PERIOD >= old.backlog.count;
    if (!is_worth_copying(stored, &old, table_bytes))
        return false;
    if (old.backlog.count && (ends_soon || !has_room_for_keys(stored, &old)))
        return false;
    if (old.backlog.count)
        load_keys(stored, horizon, MOST_UNCOPIED - old.entries.count);
    if (old.backlog.count || tally_weight(old.entries) > ALWAYS_COPIED_BYTES)
        rotation_hurry(stored);
    if (old.entries.count)
        copy_forward_soon(stored, horizon);
    reader_count(stored);
    storage_mark_unsaved(stored->queue);
    ticks_hurry(stored, false);
    return true;
}

/* The queue's own backlog is nothing to warn of. */
void rotate_log_blocker(struct stored_queue *stored, const char *verdict, const char *subscribers)
{
    bool is_subscriber = strcmp(verdict, "subscriber") == 0;
    if ((is_subscriber && !*subscribers) || !rotation_may_log(stored))
        return;
    const char *cause = "a lock on its tables, such as a dump holds";
    if (strcmp(verdict, "transaction") == 0)
        cause = "a long write transaction; see pg_stat_activity";
    else if (strcmp(verdict, "tick") == 0)
        cause = "a lack of ticks: its ticker is paused or external, or pg_cron's job does not run";
    else if (is_subscriber)
        cause = "a subscriber that is behind: ";
    log_warning("rotation of PgQue queue %.*s is blocked by %s%s", PRINT_BYTES(stored->name), cause,
                is_subscriber ? subscribers : "");
}

void rotate_check_backlog(struct stored_queue *stored)
{
    load_keys(stored, RANGE_OPEN, 1);
}

void rotate_apply(struct stored_queue *stored, const PGresult *result)
{
    struct row row = row_of(result, 0);
    const char *verdict = row_text(&row);
    const char *subscribers = row_text(&row);
    int64_t horizon = row_integer(&row);
    int64_t table_bytes = row_integer(&row);
    int64_t period = row_integer(&row);
    int64_t overdue = row_integer(&row);
    bool only_cursor = row_boolean(&row);
    int64_t tries_without_tick = rotation_count_missing_tick(stored, strcmp(verdict, "tick") == 0);
    if (strcmp(verdict, "empty") == 0) {
        rotation_note_empty(stored);
        rotate_check_backlog(stored);
        return;
    }
    if (strcmp(verdict, "rotated") == 0) {
        rotation_note_rotated(stored);
        ticks_note_events(stored);
        return;
    }
    if (tries_without_tick) {
        ticks_hurry(stored, true);
        if (tries_without_tick <= TRIES_FOR_A_TICK)
            return;
    }
    if (horizon && move_cursor_past(stored, horizon, table_bytes) && only_cursor)
        return;
    if (overdue > period && overdue > LEAST_OVERDUE_TO_LOG_MS)
        rotate_log_blocker(stored, verdict, subscribers);
    int64_t pause = period / TRIES_IN_A_PERIOD;
    rotation_put_off(stored, pause < LONGEST_RECHECK_MS ? pause : LONGEST_RECHECK_MS);
}
