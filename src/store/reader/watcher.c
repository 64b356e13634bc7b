#include "store/reader/watcher.h"

#include "store/pgque/backlog.h"
#include "store/pgque/new_events.h"
#include "store/pgque/rotation.h"
#include "store/pgque/sequence.h"
#include "store/reader/reader.h"
#include "store/reader/send_signals.h"

enum {
    POLL_MS = 5,
    POLL_WHEN_QUIET_MS = 10,
    POLL_WITH_SIGNALS_MS = 15, /* such a poll costs more */
    SIGNAL_WAIT_MS = 90,       /* others' receipts and requests are noticed that much later */
    POLL_WITHOUT_CONSUMERS_MS = 20,
    QUIET_AFTER_MS = 1000,
    UNCHANGED_BEFORE_WAITING_MS = 50,
    LONGEST_WAIT_MS = 1000,
    WAIT_OVERRUN_MS = 2000,
    LONGEST_PAUSE_MS = 100,
    BURST_MS = 100,
    HORIZON_MS = 1000,
    /* Each takes one of PostgreSQL's locks, and the first queues need not wait for the last. */
    SEQUENCES_AT_ONCE = 200,
    /* A trigger can be dropped, or not fire. So settled queues are read too, slowly and in turn. */
    SWEEP_MS = 400,
    SWEEP_MS_FOR_EACH = 2,
};

struct watcher {
    struct store_context *context;
    struct pg_connection *connection;
    struct modes *modes;
    struct sequences *sequences;
    struct send_signals signals;
    struct delayed *delayed;
    struct clock_readings *clock_readings;
    int64_t longest_wait;
    bool is_hurried;
    bool must_read_all; /* the last read of the sequences was lost, or queues were loaded since */
    bool has_new_queues;
    int64_t swept_at;
    int64_t news_at; /* when SQL last seemed to have sent something */

    /* The latest snapshot. */
    struct bytes text;
    struct range_set finished;
    int64_t next_txid;
    int64_t changed_at;
    bool is_unused; /* it has come, and the writer holds it back */
    bool is_held;

    /* Polls. */
    struct timer timer;
    struct timer overrun_timer;
    uint64_t generation;
    uint64_t snapshots_asked;
    uint64_t snapshots_used;
    int64_t asked_at;
    bool has_waited; /* in PostgreSQL, for the last snapshot */
    bool awaits_signals;
    int64_t horizon_asked_at;
    int64_t busy_since;
    int64_t rested_at; /* when it will have rested for as long as it has worked */
};

struct sequence_read {
    struct watcher *watcher;
    bool is_sweep;
    size_t count;
    struct stored_queue *queues[SEQUENCES_AT_ONCE];
};

/* Gathers queues into reads. */
struct reading {
    struct watcher *watcher;
    bool is_sweep;
    size_t lacking_signals;
    struct sequence_read *read;
};

/* However many queues there are, reading takes at most half of the connection's time. Time that it
 * has left unused lets a burst of reads follow each other closely. */
static int64_t pause_for(struct watcher *watcher, int64_t now, int64_t spent)
{
    int64_t start = now - spent - BURST_MS;
    watcher->rested_at = (watcher->rested_at > start ? watcher->rested_at : start) + 2 * spent;
    return watcher->rested_at - now;
}

static bool are_others_active(const struct store_context *context)
{
    return context_now(context) - context->snapshot.others_active_at <= QUIET_AFTER_MS;
}

static int64_t poll_period(const struct watcher *watcher)
{
    const struct store_context *context = watcher->context;
    if (!storage_has_consumers(context->journal))
        return POLL_WITHOUT_CONSUMERS_MS;
    if (context_now(context) - watcher->news_at <= QUIET_AFTER_MS)
        return POLL_MS;
    return are_others_active(context) && sequences_have_settled(watcher->sequences)
               ? POLL_WITH_SIGNALS_MS
               : POLL_WHEN_QUIET_MS;
}

static void poll_later(struct watcher *watcher)
{
    struct store_context *context = watcher->context;
    if (watcher->connection->requests || watcher->is_unused)
        return;
    int64_t now = context_now(context);
    int64_t spent = now - watcher->busy_since; /* it may have awaited the writer */
    spent = spent < LONGEST_PAUSE_MS ? spent : LONGEST_PAUSE_MS;
    int64_t period = poll_period(watcher);
    int64_t pause = pause_for(watcher, now, spent);
    context_set_timer(context, &watcher->timer, pause > period - spent ? pause : period - spent);
}

/* Such a queue is counted with no sign of news, and so at a slow pace. */
static void do_without_value(struct stored_queue *stored)
{
    if (sequence_note_unreadable(stored))
        reader_count(stored);
    else
        reader_catch_up(stored);
}

static void apply_value(const struct sequence_read *read, struct stored_queue *stored, int64_t oid,
                        int64_t last_id, int64_t signal)
{
    struct watcher *watcher = read->watcher;
    sequence_note_signal(stored, (int)signal);
    sequence_note_value(stored, oid, last_id, watcher->asked_at);
    sequence_review(stored, mode_unsearched(stored));
    if (sequence_is_unused(stored))
        rotation_note_empty(stored);
    if (!sequence_may_have_news(stored, mode_unsearched(stored)))
        return;
    watcher->news_at = context_now(watcher->context);
    reader_count(stored);
    if (read->is_sweep) /* its trigger may be gone */
        sequence_forget_oid(stored);
}

static void on_last_ids(void *argument, PGresult *const *results, const struct failure *failure)
{
    struct sequence_read *read = argument;
    struct watcher *watcher = read->watcher;
    struct integers last_ids = {0};
    struct integers oids = {0};
    struct integers signals = {0};
    bool is_lost = failure && failure->kind == FAILURE_LOST;
    watcher->must_read_all |= is_lost;
    if (failure && failure->cause != CAUSE_LOCK)
        context_report(watcher->context, "read the queues' sequences", failure);
    if (!failure) {
        struct row row = row_of(results[0], 0);
        last_ids = row_integers(&row);
        oids = row_integers(&row);
        signals = row_integers(&row);
    }
    for (size_t i = 0; i < read->count; i++) {
        if (is_lost || watcher->generation != watcher->context->generation)
            sequence_forget_oid(read->queues[i]);
        else if (i < last_ids.count && integer_at(last_ids, i) >= 0)
            apply_value(read, read->queues[i], integer_at(oids, i), integer_at(last_ids, i),
                        signals.count ? integer_at(signals, i) : SIGNAL_UNKNOWN);
        else
            do_without_value(read->queues[i]);
        stored_queue_release(read->queues[i]);
    }
    free(read);
    poll_later(watcher);
}

static void send_read(struct reading *reading)
{
    struct sequence_read *read = reading->read;
    if (!read)
        return;
    reading->read = NULL;
    struct array names = {0};
    struct array oids = {0};
    for (size_t i = 0; i < read->count; i++) {
        int64_t oid = sequence_oid(read->queues[i]);
        array_add_text(&names, oid ? bytes_of_text("") : read->queues[i]->name);
        array_add_integer(&oids, oid);
    }
    struct parameters parameters = {0};
    parameter_texts(&parameters, &names);
    parameter_integers(&parameters, &oids);
    pg_send(read->watcher->connection, "last_ids", &parameters);
    pg_commit(read->watcher->connection, on_last_ids, read);
}

static void read_queue(struct stored_queue *stored, void *argument)
{
    struct reading *reading = argument;
    if (sequence_is_unreadable(stored)) {
        reader_catch_up(stored);
        return;
    }
    if (!reading->read) {
        reading->read = allocate(sizeof *reading->read);
        reading->read->watcher = reading->watcher;
        reading->read->is_sweep = reading->is_sweep;
        reading->read->count = 0;
    }
    sequence_begin_read(stored);
    reading->lacking_signals += sequence_lacks_signal(stored);
    reading->read->queues[reading->read->count++] = stored_queue_retain(stored);
    if (reading->read->count == SEQUENCES_AT_ONCE)
        send_read(reading);
}

static void read_if_new(struct stored_queue *stored, void *reading)
{
    if (!sequence_oid(stored))
        read_queue(stored, reading);
}

/* Those to which a transaction that has ended may have sent, or with `reads_all` every one. */
static void read_after_commits(struct reading *reading, bool reads_all)
{
    struct watcher *watcher = reading->watcher;
    if (delayed_poll(watcher->delayed, reads_all ? -1 : watcher->signals.next_hand_over))
        watcher->news_at = context_now(watcher->context);
    for (size_t signal = 0; signal < SEND_SIGNALS; signal++)
        if (send_signals_take_change(&watcher->signals, signal) || reads_all)
            sequences_visit_signal(watcher->sequences, signal, read_queue, reading);
    sequences_visit_unsettled(watcher->sequences, read_queue, reading);
    if (!reads_all)
        send_signals_note_reads(&watcher->signals, reading->lacking_signals);
}

static void read_sequences(struct watcher *watcher, bool has_others)
{
    bool reads_all = watcher->must_read_all;
    watcher->must_read_all = !watcher->connection->is_up;
    if (watcher->must_read_all)
        return;
    watcher->has_new_queues = false;
    struct reading reading = {.watcher = watcher};
    if (has_others || reads_all)
        read_after_commits(&reading, reads_all);
    else
        sequences_visit_unsettled(watcher->sequences, read_if_new, &reading);
    send_read(&reading);
}

static void sweep(struct watcher *watcher)
{
    int64_t now = context_now(watcher->context);
    int64_t elapsed = lesser(now - watcher->swept_at, LONGEST_WAIT_MS);
    if (elapsed < SWEEP_MS || !watcher->connection->is_up)
        return;
    watcher->swept_at = now;
    struct reading reading = {.watcher = watcher, .is_sweep = true};
    sequences_visit_stale(watcher->sequences, (size_t)elapsed / SWEEP_MS_FOR_EACH, read_queue,
                          &reading);
    send_read(&reading);
}

/* What a queue claimed can be counted once those transactions are known to have finished. */
static void review_not_own(struct stored_queue *stored)
{
    if (mode_takes_all(stored))
        return;
    if (mode_begin_search(stored))
        note_new_events(stored);
    if (!reader_is_counting(stored) && backlogs_have_countable(stored))
        reader_count(stored);
}

static void use_snapshot(struct watcher *watcher)
{
    struct store_context *context = watcher->context;
    bool has_others = snapshot_advance(&context->snapshot, &watcher->finished, watcher->next_txid,
                                       context_now(context));
    watcher->snapshots_used = watcher->snapshots_asked;
    watcher->is_unused = false;
    if (has_others || watcher->must_read_all || watcher->has_new_queues)
        read_sequences(watcher, has_others);
    sweep(watcher);
    modes_visit(watcher->modes, review_not_own);
    poll_later(watcher);
}

static void on_snapshot(void *argument, PGresult *const *results, const struct failure *failure)
{
    struct watcher *watcher = argument;
    timer_cancel(watcher->context->clock, &watcher->overrun_timer);
    if (watcher->has_waited)
        watcher->busy_since = context_now(watcher->context);
    if (failure || watcher->generation != watcher->context->generation) {
        poll_later(watcher);
        return;
    }
    struct row row = row_of(results[watcher->awaits_signals], 0);
    row_set(&row, &watcher->finished);
    watcher->next_txid = row_integer(&row);
    watcher->is_unused = true;
    struct bytes text = row_bytes(&row);
    send_signals_take(&watcher->signals, row_integers(&row));
    clock_readings_take(watcher->clock_readings, &row, watcher->asked_at, watcher->next_txid);
    if (!bytes_equal(text, watcher->text)) {
        bytes_free(watcher->text);
        watcher->text = bytes_copy(text);
        watcher->changed_at = context_now(watcher->context);
    }
    if (!watcher->is_held)
        use_snapshot(watcher);
}

static bool may_wait(const struct watcher *watcher)
{
    return snapshot_is_known(&watcher->context->snapshot) && !watcher->must_read_all &&
           !watcher->is_hurried && modes_all_stay_own(watcher->modes);
}

/* How long PostgreSQL may take to answer, if nothing commits. */
static int64_t wait_ms(const struct watcher *watcher)
{
    int64_t unchanged = context_now(watcher->context) - watcher->changed_at;
    return unchanged >= UNCHANGED_BEFORE_WAITING_MS && may_wait(watcher) ? watcher->longest_wait
                                                                         : 0;
}

/* While others commit but send nothing, and every queue has a signal, the poll that follows waits
 * for one of those. Returns whether it does. */
static bool await_signals(struct watcher *watcher)
{
    if (!may_wait(watcher) || !are_others_active(watcher->context) ||
        !sequences_are_all_settled(watcher->sequences) ||
        !send_signals_are_still(&watcher->signals))
        return false;
    struct parameters parameters = {0};
    parameter_integer(&parameters, send_signals_sum(&watcher->signals));
    parameter_integer(&parameters, lesser(SIGNAL_WAIT_MS, watcher->longest_wait));
    pg_send(watcher->connection, "await_signals", &parameters);
    return true;
}

/* While others commit they also spare a look for hand-overs. */
static bool wants_signals(const struct watcher *watcher)
{
    return sequences_have_settled(watcher->sequences) || watcher->signals.is_adding ||
           are_others_active(watcher->context);
}

static void on_horizon(void *argument, PGresult *const *results, const struct failure *failure)
{
    struct store_context *context = argument;
    if (failure)
        return;
    struct row row = row_of(results[0], 0);
    int64_t oldest_txid = row_integer(&row);
    horizon_note(&context->horizon, oldest_txid, row_integer(&row), context_now(context));
}

/* It matters only while something commits. The poll that follows sets the timer. */
static void ask_for_horizon(struct watcher *watcher)
{
    if (watcher->changed_at - watcher->horizon_asked_at < HORIZON_MS)
        return;
    watcher->horizon_asked_at = watcher->changed_at;
    pg_send(watcher->connection, "horizon", NULL);
    pg_commit(watcher->connection, on_horizon, watcher->context);
}

/* pg_sleep() goes by PostgreSQL's wall clock, and so oversleeps by as much as that steps back. */
static void on_wait_overrun(struct timer *timer)
{
    struct pg_connection *connection =
        CONTAINER_OF(timer, struct watcher, overrun_timer)->connection;
    log_warning("the watcher's wait has not ended; PostgreSQL's clock may have stepped back");
    connection->methods->reconnect(connection);
}

static void on_poll_due(struct timer *timer)
{
    struct watcher *watcher = CONTAINER_OF(timer, struct watcher, timer);
    watcher->asked_at = watcher->busy_since = context_now(watcher->context);
    if (context_is_ready(watcher->context) && watcher->connection->is_up) {
        watcher->generation = watcher->context->generation;
        ask_for_horizon(watcher);
        watcher->snapshots_asked++;
        int64_t wait = wait_ms(watcher);
        watcher->awaits_signals = !wait && await_signals(watcher);
        watcher->has_waited = wait > 0 || watcher->awaits_signals;
        struct parameters parameters = {0};
        parameter_bytes(&parameters, watcher->text);
        parameter_integer(&parameters, wait);
        parameter_integer(&parameters, wants_signals(watcher));
        pg_send(watcher->connection, "snapshot", &parameters);
        pg_commit(watcher->connection, on_snapshot, watcher);
        if (watcher->has_waited)
            context_set_timer(watcher->context, &watcher->overrun_timer,
                              watcher->longest_wait + WAIT_OVERRUN_MS);
    }
    poll_later(watcher);
}

struct watcher *watcher_create(const struct watcher_setup *setup)
{
    struct store_context *context = setup->context;
    struct watcher *watcher = allocate(sizeof *watcher);
    *watcher = (struct watcher){.context = context,
                                .connection = setup->connection,
                                .modes = setup->modes,
                                .sequences = setup->sequences,
                                .signals = {.context = context, .connection = setup->for_triggers},
                                .delayed = setup->delayed,
                                .clock_readings = setup->clock_readings,
                                .longest_wait = lesser(setup->timeout_ms / 4, LONGEST_WAIT_MS),
                                .timer.fire = on_poll_due,
                                .overrun_timer.fire = on_wait_overrun};
    context_set_timer(context, &watcher->timer, 0);
    return watcher;
}

void watcher_destroy(struct watcher *watcher)
{
    timer_cancel(watcher->context->clock, &watcher->timer);
    timer_cancel(watcher->context->clock, &watcher->overrun_timer);
    range_set_free(&watcher->finished);
    bytes_free(watcher->text);
    free(watcher);
}

void watcher_hold(struct watcher *watcher)
{
    watcher->is_held = true;
}

void watcher_release(struct watcher *watcher)
{
    watcher->is_held = false;
    if (watcher->is_unused)
        use_snapshot(watcher);
}

void watcher_start_over(struct watcher *watcher)
{
    snapshot_forget(&watcher->context->snapshot);
    watcher->is_unused = false;
    watcher->asked_at = watcher->busy_since = context_now(watcher->context);
    map_for_each (stored, &watcher->context->queues, struct stored_queue) {
        sequence_forget(stored);
        mode_forget_search(stored);
    }
    poll_later(watcher);
}

void watcher_note_new_queue(struct watcher *watcher)
{
    watcher->has_new_queues = true;
}

void watcher_set_hurried(struct watcher *watcher, bool is_hurried)
{
    watcher->is_hurried = is_hurried;
}

uint64_t watcher_read_all(struct watcher *watcher)
{
    watcher->must_read_all = true;
    return watcher->snapshots_asked + 1;
}

bool watcher_has_read_all(const struct watcher *watcher, uint64_t number)
{
    return watcher->snapshots_used >= number && !watcher->connection->requests &&
           !watcher->must_read_all && snapshot_is_known(&watcher->context->snapshot);
}
