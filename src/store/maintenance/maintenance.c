#include "store/maintenance/maintenance.h"

#include "store/maintenance/own_transaction.h"
#include "store/maintenance/retention.h"
#include "store/maintenance/rotate.h"
#include "store/pgque/new_events.h"
#include "store/pgque/rotation.h"
#include "store/pgque/sequence.h"
#include "store/pgque/stored_stream.h"

enum {
    ROUND_MS = 500,
    HURRIED_ROUND_MS = 10,
    COPYING_ROUND_MS = 150,
    SPARE_ROUND_MS = 250, /* until then, a declare may reuse a deleted queue's tables */
    IDLE_ROUND_MS = 2000,
    IDLE_FROM_QUEUES = 500, /* a round reads the row of each */
    QUEUES_FOR_A_MS = 5,    /* between rounds, likewise */
    MANY_TASKS = 32,        /* and so there may be more */
    RENEW_AFTER_ROTATIONS = 250,
};

struct maintenance {
    struct store_context *context;
    struct pg_connection *connection;
    const struct ticker *ticker;
    struct extra_maint *extra;
    struct timer timer;
    bool is_hurried;
    bool is_copying;
    bool may_have_spares;
    bool is_idle;
    bool is_thorough; /* this round also looks for what seldom needs doing */
    int64_t scanned_at;
    size_t retention_place; /* among the queues */
    size_t rotations;
};

enum task_kind {
    TASK_ROTATE,
    TASK_FINISH_ROTATION,
    TASK_RETRY,
    TASK_ATTACH,
    TASK_RETAIN,
    TASK_REPAIR
};

struct task {
    struct maintenance *maintenance;
    enum task_kind kind;
    struct stored_queue *stored; /* if it concerns one of our queues */
};

static enum task_kind kind_of(const char *statement)
{
    static const char *const statements[] = {[TASK_ROTATE] = "rotate",
                                             [TASK_FINISH_ROTATION] = "finish_rotation",
                                             [TASK_RETRY] = "retry",
                                             [TASK_ATTACH] = "attach_again",
                                             [TASK_RETAIN] = "retain"};
    enum task_kind kind = TASK_ROTATE;
    while (kind < TASK_REPAIR && strcmp(statement, statements[kind]) != 0)
        kind++;
    return kind;
}

static void start_round_later(struct maintenance *maintenance)
{
    if (maintenance->connection->requests)
        return;
    int64_t usual =
        greater(ROUND_MS, (int64_t)map_count(&maintenance->context->queues) / QUEUES_FOR_A_MS);
    int64_t pause = maintenance->is_hurried        ? HURRIED_ROUND_MS
                    : maintenance->is_copying      ? COPYING_ROUND_MS
                    : maintenance->may_have_spares ? SPARE_ROUND_MS
                    : maintenance->is_idle         ? IDLE_ROUND_MS
                                                   : lesser(usual, IDLE_ROUND_MS);
    timer_set_by(maintenance->context->clock, &maintenance->timer,
                 context_now(maintenance->context) + pause);
}

void maintenance_note_closed_queue(struct maintenance *maintenance)
{
    maintenance->may_have_spares = true;
    start_round_later(maintenance);
}

static void apply_retries(const struct store_context *context, const PGresult *result)
{
    for (int i = 0; i < PQntuples(result); i++) {
        struct row row = row_of(result, i);
        struct stored_queue *stored = stored_queue_find(context, row_bytes(&row));
        if (stored)
            note_new_events(stored);
    }
}

/* A queue that was made again, by us or by others, has a new sequence. */
static void apply_attachment(struct stored_queue *stored, const PGresult *result)
{
    struct row row = row_of(result, 0);
    bool was_dropped = row_boolean(&row);
    sequence_forget(stored);
    if (was_dropped)
        rotate_check_backlog(stored);
}

/* A backend compiles the guard anew for each table that it empties, and only its end frees that. */
static void count_rotation(struct maintenance *maintenance, const PGresult *verdict)
{
    struct row row = row_of(verdict, 0);
    if (strcmp(row_text(&row), "rotated") == 0 &&
        ++maintenance->rotations % RENEW_AFTER_ROTATIONS == 0)
        maintenance->connection->wants_renewal = true;
}

static void apply_rotation(void *argument, PGresult *const *results, bool is_current)
{
    const struct task *task = argument;
    if (task->kind != TASK_ROTATE)
        return;
    count_rotation(task->maintenance, results[1]);
    struct row row = {results[1], 0, PQfnumber(results[1], "subtransaction")};
    if (is_current)
        snapshot_note_own(&task->maintenance->context->snapshot, row_integer(&row));
    if (!task->stored || !stored_queue_is_live(task->stored))
        return;
    rotate_apply(task->stored, results[1]);
    task->maintenance->is_copying |= rotation_is_hurried(task->stored);
}

static void apply_task(const struct task *task, PGresult *const *results)
{
    if (task->kind == TASK_RETRY)
        apply_retries(task->maintenance->context, results[0]);
    if (task->kind == TASK_RETAIN)
        count_rotation(task->maintenance, results[0]);
    if (!task->stored || !stored_queue_is_live(task->stored))
        return;
    if (task->kind == TASK_ATTACH)
        apply_attachment(task->stored, results[0]);
    else if (task->kind == TASK_RETAIN)
        task->maintenance->is_copying |= retention_apply(task->stored, results);
}

static void end_task(void *argument, const struct failure *failure)
{
    struct task *task = argument;
    struct maintenance *maintenance = task->maintenance;
    if (failure && failure->kind == FAILURE_PERMANENT)
        context_report(maintenance->context, "maintain the queues", failure);
    if (failure)
        maintenance->is_hurried = false;
    if (task->stored)
        stored_queue_release(task->stored);
    free(task);
    start_round_later(maintenance);
}

static void on_task_done(void *task, PGresult *const *results, const struct failure *failure)
{
    if (!failure)
        apply_task(task, results);
    end_task(task, failure);
}

static void send_task(struct maintenance *maintenance, const char *statement, struct bytes queue)
{
    struct pg_connection *connection = maintenance->connection;
    struct task *task = allocate(sizeof *task);
    *task = (struct task){.maintenance = maintenance,
                          .kind = kind_of(statement),
                          .stored = stored_queue_find(maintenance->context, queue)};
    if (task->stored)
        stored_queue_retain(task->stored);
    if (task->stored && task->kind == TASK_ROTATE)
        rotation_begin_try(task->stored);
    if (task->kind == TASK_RETAIN) {
        retention_send(task->stored, connection);
        pg_commit(connection, on_task_done, task);
        return;
    }
    struct parameters parameters = {0};
    if (queue.size)
        parameter_bytes(&parameters, queue);
    if (task->kind != TASK_ROTATE && task->kind != TASK_FINISH_ROTATION) {
        pg_send(connection, statement, &parameters);
        pg_commit(connection, on_task_done, task);
        return;
    }
    static const struct own_transaction_calls calls = {apply_rotation, end_task};
    pg_send(connection, "begin", NULL);
    pg_send(connection, statement, &parameters);
    own_transaction_commit(maintenance->context, connection, 1, &calls, task);
}

static void on_tasks(void *argument, PGresult *const *results, const struct failure *failure)
{
    struct maintenance *maintenance = argument;
    if (failure)
        context_report(maintenance->context, "maintain the queues", failure);
    else if (maintenance->is_thorough)
        extra_maint_review(maintenance->extra, results[1]);
    bool rotates = false;
    for (int i = 0; !failure && i < PQntuples(results[0]); i++) {
        struct row row = row_of(results[0], i);
        const char *statement = row_text(&row);
        send_task(maintenance, statement, row_bytes(&row));
        rotates |= kind_of(statement) == TASK_ROTATE;
        maintenance->is_idle = false;
        maintenance->is_hurried |= i + 1 >= MANY_TASKS && !rotates;
    }
    if (rotates)
        send_task(maintenance, "finish_rotation", NO_BYTES);
    start_round_later(maintenance);
}

/* A round that has too many leaves the rest to the next, which starts with them. */
static void send_retention_tasks(struct maintenance *maintenance)
{
    size_t place = 0;
    size_t sent = 0;
    map_for_each (stored, &maintenance->context->queues, struct stored_queue) {
        if (place++ < maintenance->retention_place || !stored->options.is_stream ||
            !stored_queue_is_live(stored) || !stream_is_due_for_retention(stored))
            continue;
        send_task(maintenance, "retain", stored->name);
        if (++sent == MANY_TASKS)
            break;
    }
    maintenance->retention_place = sent == MANY_TASKS ? place : 0;
}

static void on_round_due(struct timer *timer)
{
    struct maintenance *maintenance = CONTAINER_OF(timer, struct maintenance, timer);
    struct store_context *context = maintenance->context;
    bool was_hurried = maintenance->is_hurried || maintenance->may_have_spares;
    maintenance->is_hurried = maintenance->is_copying = maintenance->may_have_spares = false;
    if (!context_is_ready(context) || !maintenance->connection->is_up) {
        start_round_later(maintenance);
        return;
    }
    send_retention_tasks(maintenance);
    struct array candidates = {0};
    struct array large = {0};
    map_for_each (stored, &context->queues, struct stored_queue) {
        if (stored->options.is_stream || !rotation_is_due(stored))
            continue;
        array_add_text(&candidates, stored->name);
        if (rotation_is_large(stored))
            array_add_text(&large, stored->name);
    }
    maintenance->is_idle =
        map_count(&context->queues) >= IDLE_FROM_QUEUES && candidates.count == 0 &&
        context_now(context) - context->snapshot.others_active_at > IDLE_ROUND_MS;
    struct parameters parameters = {0};
    parameter_texts(&parameters, &candidates);
    parameter_texts(&parameters, &large);
    parameter_integer(&parameters, ticker_has_other_queues(maintenance->ticker));
    maintenance->is_thorough =
        context_may_scan_queues(context, &maintenance->scanned_at) || was_hurried;
    parameter_integer(&parameters, maintenance->is_thorough);
    pg_send(maintenance->connection, "tasks", &parameters);
    if (maintenance->is_thorough) {
        parameter_integer(&parameters, ticker_is_scheduler_stalled(maintenance->ticker));
        pg_send(maintenance->connection, "extra_maint", &parameters);
    }
    pg_commit(maintenance->connection, on_tasks, maintenance);
}

struct maintenance *maintenance_create(struct store_context *context,
                                       struct pg_connection *connection,
                                       const struct ticker *ticker, struct extra_maint *extra)
{
    struct maintenance *maintenance = allocate(sizeof *maintenance);
    *maintenance = (struct maintenance){.context = context,
                                        .connection = connection,
                                        .ticker = ticker,
                                        .extra = extra,
                                        .timer.fire = on_round_due};
    start_round_later(maintenance);
    return maintenance;
}

void maintenance_destroy(struct maintenance *maintenance)
{
    timer_cancel(maintenance->context->clock, &maintenance->timer);
    free(maintenance);
}
