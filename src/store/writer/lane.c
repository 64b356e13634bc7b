#include "store/writer/lane.h"

#include "store/pg/result_list.h"
#include "store/writer/recount.h"
#include "store/writer/rollback.h"

enum {
    RETRY_MS = 200,
    STALL_MS = 1000,
    PART_BYTES = 4 << 20,
    LOCK_WAIT_MS = 50,
    /* The groups that wait for locks share this time, so that one whose lock has gone is soon
       tried. */
    RETRY_LOCK_WAIT_MS = 250,
    LEAST_LOCK_WAIT_MS = 20,
};

struct lane {
    enum lane_state state;
    struct lane_setup *with;
    struct pg_connection *connection;
    const char *role;
    const struct lane *main; /* NULL for the main lane */
    bool is_extra;
    struct prepared_inserts *prepared;
    struct backend backend; /* that has, or had, the transaction */
    size_t most_units;      /* lowered to find the unit that makes transactions fail */
    int64_t lock_capacity;

    struct transaction transaction;
    enum unit_class kind; /* that it was started for */
    struct list claims;
    int64_t after_txid;         /* our last commit before it */
    int64_t txid;               /* known in advance on a side lane, and otherwise 0 */
    struct result_list results; /* of its earlier parts */
    bool is_sent;               /* up to the commit */
    int64_t started_at;
    double sent_at;         /* the same on the fine clock */
    uint64_t awaited_epoch; /* 0 unless it is known to have committed */

    struct timer retry_timer;
    struct timer stall_timer;
};

#define BIT(state) (1U << LANE_##state)

static void set_state(struct lane *lane, enum lane_state next)
{
    static const unsigned successors[] __attribute__((unused)) = {
        [LANE_CONNECTING] = BIT(IDLE),
        [LANE_IDLE] = BIT(BEGINNING) | BIT(COMMITTING) | BIT(STOPPING) | BIT(DISCONNECTED),
        [LANE_BEGINNING] = BIT(COMMITTING) | BIT(BACKING_OFF) | BIT(DISCONNECTED),
        [LANE_COMMITTING] = BIT(IDLE) | BIT(BACKING_OFF) | BIT(AWAITING_COUNT) | BIT(DISCONNECTED),
        [LANE_BACKING_OFF] = BIT(IDLE) | BIT(DISCONNECTED),
        [LANE_AWAITING_COUNT] = BIT(IDLE) | BIT(DISCONNECTED),
        [LANE_DISCONNECTED] = BIT(RESUMING),
        [LANE_RESUMING] = BIT(IDLE) | BIT(AWAITING_COUNT) | BIT(AWAITING_RESUME),
        [LANE_AWAITING_RESUME] = BIT(DISCONNECTED),
        [LANE_STOPPING] = BIT(STOPPED) | BIT(BACKING_OFF) | BIT(DISCONNECTED),
        [LANE_STOPPED] = 0,
    };
    assert(successors[lane->state] & 1U << next);
    assert(next != LANE_IDLE || (transaction_is_empty(&lane->transaction) && !lane->awaited_epoch &&
                                 !lane->txid && list_is_empty(&lane->claims)));
    struct store_context *context = lane->with->context;
    lane->state = next;
    if (next == LANE_BACKING_OFF || next == LANE_AWAITING_RESUME)
        context_set_timer(context, &lane->retry_timer, RETRY_MS);
    else
        timer_cancel(context->clock, &lane->retry_timer);
    if (lane->is_extra && next == LANE_BEGINNING)
        context_set_timer(context, &lane->stall_timer, STALL_MS);
    if (lane->main || (next != LANE_COMMITTING && next != LANE_STOPPING))
        return;
    watcher_hold(lane->with->watcher);
    if (!context->is_stalled)
        timer_set_by(context->clock, &lane->stall_timer, context_now(context) + STALL_MS);
}

static void on_retry_due(struct timer *timer)
{
    struct lane *lane = CONTAINER_OF(timer, struct lane, retry_timer);
    set_state(lane, lane->state == LANE_BACKING_OFF ? LANE_IDLE : LANE_DISCONNECTED);
}

static void on_stall(struct timer *timer)
{
    log_warning("PostgreSQL has not committed for %d ms; publishers are blocked", STALL_MS);
    context_set_stalled(CONTAINER_OF(timer, struct lane, stall_timer)->with->context, true);
}

/* Large units are expected to be slow, and hold back no others. */
static void on_extra_stall(struct timer *timer)
{
    struct lane *lane = CONTAINER_OF(timer, struct lane, stall_timer);
    if (lane->kind == UNIT_BULK)
        schedule_note_stalled(lane->with->schedule, &lane->transaction, &lane->claims);
}

static void note_progress(struct lane *lane)
{
    struct store_context *context = lane->with->context;
    if (lane->main)
        return;
    timer_cancel(context->clock, &lane->stall_timer);
    if (context->is_stalled)
        log_info("PostgreSQL commits again");
    context_set_stalled(context, false);
}

static double seconds_now(const struct lane *lane)
{
    return lane->with->fine_clock->seconds(lane->with->fine_clock);
}

/* The transaction's outcome is known, so snapshots may show it. */
static void end_in_postgres(struct lane *lane)
{
    snapshot_set_open(&lane->with->context->snapshot, lane->txid, false);
    lane->txid = 0;
    lane->is_sent = false;
    result_list_free(&lane->results);
}

static void complete_changes(struct lane *lane, const char *failure)
{
    for_each_change (change, &lane->transaction.changes)
        delayed_note_complete(lane->with->delayed, change, !failure);
    lane->awaited_epoch = 0;
    transaction_complete(&lane->transaction, lane->with->context->journal, failure);
    schedule_release(lane->with->schedule, &lane->claims, (struct change_list){0});
}

static void put_back(struct lane *lane)
{
    schedule_release(lane->with->schedule, &lane->claims, transaction_put_back(&lane->transaction));
}

/* Halves the transaction until the unit at fault stands alone, and fails only that. */
static void isolate_fault(struct lane *lane, const char *cause)
{
    if (lane->transaction.units > 1) {
        lane->most_units = lane->transaction.units / 2;
        put_back(lane);
    } else {
        complete_changes(lane, cause);
        note_progress(lane);
    }
}

/* Returns the number of messages. */
static size_t handle_commit(struct lane *lane, PGresult *const *results)
{
    struct store_context *context = lane->with->context;
    struct transaction *transaction = &lane->transaction;
    size_t messages = 0;
    for_each_change (change, &transaction->changes)
        messages += change->message != NULL;
    int64_t txid = transaction_id(transaction, results);
    assert(!txid || txid > lane->after_txid);
    snapshot_note_commit(&context->snapshot, txid);
    if (!transaction->hands_back &&
        !transaction->action) /* those events are found as if SQL had sent them */
        snapshot_note_own(&context->snapshot, txid);
    lane->most_units = lane->most_units > SIZE_MAX / 2 ? SIZE_MAX : 2 * lane->most_units;
    note_progress(lane);
    bool must_count = transaction_apply(transaction, context, lane->prepared, results);
    end_in_postgres(lane);
    if (must_count)
        lane->awaited_epoch = recount_all(context, lane->with->watcher);
    else
        complete_changes(lane, NULL);
    set_state(lane, must_count ? LANE_AWAITING_COUNT : LANE_IDLE);
    return messages;
}

static void handle_rollback(struct lane *lane, const struct failure *failure)
{
    struct store_context *context = lane->with->context;
    struct transaction *transaction = &lane->transaction;
    size_t statement = lane->results.count + failure->statement;
    struct remedy remedy = remedy_for(
        failure, transaction,
        (struct lane_facts){.is_main = !lane->main,
                            .uses_prepared_inserts = prepared_inserts_are_expected(lane->prepared),
                            .lock_capacity = lane->lock_capacity});
    if (failure->cause != CAUSE_LOCK)
        context_report(context, "write", failure);
    if (transaction->inserts)
        prepared_inserts_forget(lane->prepared);
    snapshot_note_own(&context->snapshot, lane->txid);
    end_in_postgres(lane);
    if (remedy.action == REMEDY_UNPREPARE)
        prepared_inserts_suspend(lane->prepared);
    if (remedy.action == REMEDY_SET_ASIDE) {
        transaction_blame(transaction, statement, context_now(context));
        note_progress(lane);
    }
    if (remedy.action == REMEDY_ISOLATE)
        isolate_fault(lane, failure->problem.text);
    else
        put_back(lane);
    set_state(lane, remedy.backs_off ? LANE_BACKING_OFF : LANE_IDLE);
}

static void on_rolled_back(void *argument, PGresult *const *results, const struct failure *failure)
{
    (void)results;
    struct lane *lane = argument;
    if (failure && failure->kind != FAILURE_LOST)
        lane->connection->methods->reconnect(lane->connection);
}

static void send_rollback(struct lane *lane)
{
    pg_send(lane->connection, "rollback", NULL);
    pg_commit(lane->connection, on_rolled_back, lane);
}

static request_done_fn on_part_done;

static void send_part(struct lane *lane)
{
    const struct store_context *context = lane->with->context;
    struct write_target target = {.connection = lane->connection,
                                  .prepared = lane->prepared,
                                  .time = context_now(context),
                                  .budget = lane->main ? PART_BYTES : INT64_MAX,
                                  .has_begun = lane->main != NULL};
    lane->is_sent = transaction_send(&lane->transaction, &target, context->membership.node);
    if (lane->is_sent && lane->transaction.has_begun)
        pg_send(lane->connection, "commit", NULL);
    pg_commit(lane->connection, on_part_done, lane);
}

static bool is_divisible(const struct lane *lane)
{
    if (lane->kind == UNIT_LARGE)
        return lane->with->schedule->ready_counts[UNIT_LARGE] > 0;
    const struct transaction *transaction = &lane->transaction;
    size_t queues = transaction->inserts ? lesser(transaction->batch_count, transaction->units) : 0;
    return lane->kind <= UNIT_BULK &&
           (queues >= 2 * BULK_QUEUES ||
            transaction->bulk_queues + lane->with->schedule->ready_counts[UNIT_BULK] > 1);
}

static struct lane_sample sample_of(const struct lane *lane)
{
    return (struct lane_sample){.started_at = lane->started_at,
                                .ended_at = context_now(lane->with->context),
                                .bytes = lane->transaction.bytes,
                                .is_divisible = is_divisible(lane),
                                .is_extra = lane->is_extra,
                                .is_warming_up = prepared_inserts_are_new(lane->prepared)};
}

static void on_part_done(void *argument, PGresult *const *results, const struct failure *failure)
{
    struct lane *lane = argument;
    assert(lane->state == LANE_COMMITTING);
    if (failure && failure->kind == FAILURE_LOST)
        return; /* on_resumed settles it */
    bool has_begun = lane->transaction.has_begun;
    if (!failure && has_begun)
        result_list_add(&lane->results, results, transaction_sent_statements(&lane->transaction));
    if (!failure && !lane->is_sent) {
        if (lane->transaction.action)
            action_batch_take(lane->transaction.action, results);
        else
            transaction_note_results(&lane->transaction, lane->results.items);
        send_part(lane);
        return;
    }
    struct lane_outcome outcome = {
        .lane = lane, .has_committed = !failure, .sample = sample_of(lane)};
    if (failure && has_begun)
        send_rollback(lane);
    if (failure)
        handle_rollback(lane, failure);
    else
        outcome.messages = handle_commit(lane, has_begun ? lane->results.items : results);
    outcome.seconds = seconds_now(lane) - lane->sent_at;
    if (!failure)
        storage_note_commit(lane->with->context->journal, outcome.seconds, outcome.messages);
    if (!lane->main)
        watcher_release(lane->with->watcher);
    lane->with->ended(lane->with, &outcome);
}

/* If the main lane's backend has gone, PostgreSQL may have crashed. Then nothing may commit before
 * that lane has recovered. */
static void on_begun(void *argument, PGresult *const *results, const struct failure *failure)
{
    struct lane *lane = argument;
    if (failure && failure->kind == FAILURE_LOST)
        return;
    struct row row = row_of(failure ? NULL : results[1], 0);
    if (failure || !row_boolean(&row) || !context_is_ready(lane->with->context)) {
        if (failure)
            context_report(lane->with->context, "write", failure);
        send_rollback(lane);
        put_back(lane);
        set_state(lane, LANE_BACKING_OFF);
        return;
    }
    lane->txid = row_integer(&row);
    lane->lock_capacity = row_integer(&row);
    snapshot_set_open(&lane->with->context->snapshot, lane->txid, true);
    set_state(lane, LANE_COMMITTING);
    send_part(lane);
}

static int64_t lock_wait_for(const struct lane *lane, enum unit_class kind)
{
    if (kind != UNIT_RETRY)
        return LOCK_WAIT_MS;
    int64_t share = RETRY_LOCK_WAIT_MS / (int64_t)(lane->with->schedule->ready_counts[kind] + 1);
    return share > LEAST_LOCK_WAIT_MS ? share : LEAST_LOCK_WAIT_MS;
}

static void send_begin(struct lane *lane, enum unit_class kind)
{
    struct parameters parameters = {0};
    parameter_integer(&parameters, lane->main->backend.pid);
    parameter_integer(&parameters, lane->main->backend.start);
    parameter_integer(&parameters, lock_wait_for(lane, kind));
    pg_send(lane->connection, "begin", NULL);
    pg_send(lane->connection, "begin_side_lane", &parameters);
    pg_commit(lane->connection, on_begun, lane);
}

static void take_share(struct lane *lane, size_t lanes)
{
    struct schedule *schedule = lane->with->schedule;
    schedule_group_all(schedule);
    if (!lane->main)
        schedule_take_share(schedule, UNIT_ORDINARY, 1, &lane->transaction, lane->most_units,
                            &lane->claims);
    schedule_take_share(schedule, UNIT_BULK, lanes, &lane->transaction, lane->most_units,
                        &lane->claims);
}

/* Returns false if the schedule has nothing for it. `lanes` is for UNIT_BULK. */
static bool take_changes(struct lane *lane, enum unit_class kind, size_t lanes)
{
    struct schedule *schedule = lane->with->schedule;
    struct transaction *transaction = &lane->transaction;
    for (;;) {
        if (kind == UNIT_BULK)
            take_share(lane, lanes);
        else if (lane->main)
            schedule_take_groups(schedule, kind, transaction, lane->most_units, &lane->claims);
        else
            schedule_take_queued(schedule, transaction, lane->most_units);
        if (transaction_lacks_queue(transaction))
            isolate_fault(lane, "the queue could not be created");
        else if (!transaction_is_empty(transaction) || list_is_empty(&lane->claims))
            return !transaction_is_empty(transaction);
        else /* cursor tasks that had nothing to do */
            put_back(lane);
    }
}

static void note_backend(struct lane *lane)
{
    struct backend backend = lane->connection->backend;
    if (backend.pid != lane->backend.pid || backend.start != lane->backend.start)
        prepared_inserts_forget(lane->prepared);
    lane->backend = backend;
}

static bool start(struct lane *lane, enum unit_class kind, size_t lanes)
{
    assert(lane->state == LANE_IDLE);
    if (!take_changes(lane, kind, lanes))
        return false;
    const struct store_context *context = lane->with->context;
    transaction_set_mark(&lane->transaction, context->membership.node, ++lane->with->serial);
    lane->after_txid = context->snapshot.last_commit;
    lane->kind = kind;
    note_backend(lane);
    assert(!prepared_inserts_are_expected(lane->prepared));
    lane->started_at = context_now(context);
    lane->sent_at = seconds_now(lane);
    set_state(lane, lane->main ? LANE_BEGINNING : LANE_COMMITTING);
    if (lane->main)
        send_begin(lane, kind);
    else
        send_part(lane);
    return true;
}

bool lane_start(struct lane *lane, enum unit_class kind)
{
    assert((kind == UNIT_ORDINARY) == !lane->main && kind != UNIT_BULK);
    return start(lane, kind, 1);
}

bool lane_start_share(struct lane *lane, size_t lanes)
{
    return start(lane, UNIT_BULK, lanes);
}

static void on_stopped(void *argument, PGresult *const *results, const struct failure *failure)
{
    (void)results;
    if (!failure || failure->kind != FAILURE_LOST)
        set_state(argument, failure ? LANE_BACKING_OFF : LANE_STOPPED);
}

void lane_record_stop(struct lane *lane)
{
    struct parameters parameters = {0};
    parameter_vhosts(&parameters, lane->with->context);
    pg_send(lane->connection, "stop", &parameters);
    pg_commit(lane->connection, on_stopped, lane);
    set_state(lane, LANE_STOPPING);
}

static void resume(struct lane *lane, int64_t txid, bool has_committed, bool has_aborted)
{
    struct store_context *context = lane->with->context;
    uint64_t epoch = lane->awaited_epoch;
    bool is_unknown =
        lane->is_sent && !has_aborted && !transaction_marked_queue(&lane->transaction);
    note_backend(lane);
    if (has_committed)
        snapshot_note_commit(&context->snapshot, lane->txid);
    end_in_postgres(lane);
    if (!lane->main) {
        context_end_recovery(context);
        epoch = recount_after_loss(context, lane->with->watcher, txid);
        snapshot_note_commit(&context->snapshot, txid);
        watcher_release(lane->with->watcher);
    } else if (has_committed) {
        epoch = recount_all(context, lane->with->watcher);
    }
    if (has_committed || lane->awaited_epoch) {
        lane->awaited_epoch = epoch;
        set_state(lane, LANE_AWAITING_COUNT);
        return;
    }
    for_each_change (change, &lane->transaction.changes)
        change->may_have_committed |= is_unknown;
    put_back(lane);
    set_state(lane, LANE_IDLE);
    note_progress(lane);
}

static void on_resumed(void *argument, PGresult *const *results, const struct failure *failure)
{
    struct lane *lane = argument;
    struct store_context *context = lane->with->context;
    if (failure)
        context_report(context, "resume", failure);
    struct row row = row_of(failure ? NULL : results[0], 0);
    const char *verdict = failure ? "" : row_text(&row);
    int64_t txid = failure ? 0 : row_integer(&row);
    if (strcmp(verdict, "rewound") == 0 ||
        (!lane->main && txid && txid <= context->snapshot.last_commit))
        context_fail(context, "the database was put back to an earlier state");
    if (strcmp(verdict, "resumed") != 0 || context->state == STORE_FAILED) {
        set_state(lane, LANE_AWAITING_RESUME);
        return;
    }
    bool has_committed = row_boolean(&row);
    resume(lane, txid, has_committed, row_boolean(&row));
}

static void send_resume(struct lane *lane, struct pg_connection *connection)
{
    const struct stored_queue *marked =
        lane->is_sent ? transaction_marked_queue(&lane->transaction) : NULL;
    struct parameters parameters = {0};
    parameter_integer(&parameters, lane->backend.pid);
    parameter_integer(&parameters, lane->backend.start);
    parameter_bytes(&parameters, marked ? marked->name : NO_BYTES);
    parameter_bytes(&parameters, bytes_of_text(lane->transaction.mark));
    parameter_integer(&parameters, lane->after_txid);
    parameter_bytes(&parameters, bytes_of_text(lane->role));
    parameter_integer(&parameters, lane->txid);
    pg_send(connection, "resume", &parameters);
    pg_commit(connection, on_resumed, lane);
    set_state(lane, LANE_RESUMING);
}

bool lane_advance(struct lane *lane)
{
    const struct store_context *context = lane->with->context;
    struct pg_connection *for_resume = lane->is_extra ? lane->with->ticker : lane->connection;
    if (!for_resume->is_up || context->state == STORE_FAILED ||
        (lane->main && (!context_is_ready(context) || lane->main->state == LANE_STOPPED)))
        return false;
    if (lane->state == LANE_DISCONNECTED)
        send_resume(lane, for_resume);
    if (lane->state == LANE_AWAITING_COUNT &&
        recount_is_done(&lane->transaction, lane->awaited_epoch)) {
        complete_changes(lane, NULL);
        set_state(lane, LANE_IDLE);
        note_progress(lane);
    }
    return lane->state == LANE_IDLE && lane->connection->is_up && !lane->connection->wants_renewal;
}

void lane_review_connection(struct lane *lane)
{
    if (lane->connection->is_up && lane->state == LANE_CONNECTING) {
        note_backend(lane);
        set_state(lane, LANE_IDLE);
    }
    unsigned unaffected = BIT(CONNECTING) | BIT(DISCONNECTED) | BIT(AWAITING_RESUME) | BIT(STOPPED);
    if (lane->is_extra)
        unaffected = ~(BIT(BEGINNING) | BIT(COMMITTING));
    if (lane->connection->is_up || unaffected & 1U << lane->state)
        return;
    set_state(lane, LANE_DISCONNECTED);
    if (!lane->main)
        context_begin_recovery(lane->with->context);
}

struct lane *lane_create(struct lane_setup *setup, struct pg_connection *connection,
                         const char *role, const struct lane *main)
{
    struct lane *lane = allocate(sizeof *lane);
    *lane = (struct lane){.state = LANE_CONNECTING,
                          .with = setup,
                          .connection = connection,
                          .role = role,
                          .main = main,
                          .prepared = prepared_inserts_create(),
                          .most_units = SIZE_MAX,
                          .after_txid = setup->context->snapshot.last_commit,
                          .retry_timer.fire = on_retry_due,
                          .stall_timer.fire = on_stall};
    list_init(&lane->claims);
    return lane;
}

struct lane *lane_create_extra(struct lane_setup *setup, struct pg_connection *connection,
                               const struct lane *main)
{
    struct lane *lane = lane_create(setup, connection, EXTRA_LANE_ROLE, main);
    lane->state = LANE_IDLE;
    lane->is_extra = true;
    lane->stall_timer.fire = on_extra_stall;
    return lane;
}

void lane_destroy(struct lane *lane)
{
    end_in_postgres(lane);
    put_back(lane);
    prepared_inserts_destroy(lane->prepared);
    timer_cancel(lane->with->context->clock, &lane->retry_timer);
    timer_cancel(lane->with->context->clock, &lane->stall_timer);
    free(lane);
}

enum lane_state lane_state(const struct lane *lane)
{
    return lane->state;
}

bool lane_is_at_rest(const struct lane *lane)
{
    return lane->state == LANE_IDLE || lane->state == LANE_BACKING_OFF;
}

bool lane_is_amid_transaction(const struct lane *lane)
{
    return lane->state == LANE_COMMITTING && !lane->is_sent;
}

bool lane_has_cursor_tasks(const struct lane *lane)
{
    return lane->transaction.changes.first && lane->transaction.changes.first->task;
}
