#include "store/maintenance/ticker.h"

#include "store/maintenance/own_transaction.h"
#include "store/maintenance/scheduler.h"
#include "store/pgque/sequence.h"
#include "store/reader/reader.h"

enum {
    PASS_MS = 50,
    ROUND_MS = 1000,
    OTHERS_MS = 100,
    OTHERS_STAY_ACTIVE_MS = 5000,
    QUEUES_AT_ONCE = 128,
    /* Of the work that nobody waits for, a pass does this much, however many queues are busy. */
    TICKS_IN_TURN = 5,
    ADVANCES_IN_TURN = 10,
};

struct ticker {
    struct store_context *context;
    struct pg_connection *connection;
    struct tick_schedule *schedule;
    struct modes *modes;
    struct scheduler scheduler;
    struct timer timer;
    bool is_passing;
    int64_t pauses_until;
    int64_t round_at;
    int64_t idle_ticked_at;

    bool has_others; /* there may be queues that AMQP does not know */
    uint64_t others_epoch;
    int64_t others_ticked_at;
};

struct queue_list {
    size_t count;
    struct stored_queue *queues[QUEUES_AT_ONCE];
};

/* One transaction. Its results are in this order after `begin`, for the parts that it has. */
struct pass {
    struct ticker *ticker;
    struct queue_list ticked;
    bool reads_subscribers;
    bool ticks_idle;
    struct queue_list advanced;
    bool ticks_others;
    size_t statements;
};

static void send_statement(struct pass *pass, const char *statement, struct parameters *parameters)
{
    if (!pass->statements)
        pg_send(pass->ticker->connection, "begin", NULL);
    pg_send(pass->ticker->connection, statement, parameters);
    pass->statements++;
}

/* Retains the queues. */
static void send_for_queues(struct pass *pass, const char *statement, const struct queue_list *list)
{
    if (list->count == 0)
        return;
    struct array names = {0};
    for (size_t i = 0; i < list->count; i++)
        array_add_text(&names, stored_queue_retain(list->queues[i])->name);
    struct parameters parameters = {0};
    parameter_texts(&parameters, &names);
    send_statement(pass, statement, &parameters);
}

static void note_drawn_ids(const struct pass *pass, const PGresult *result)
{
    struct row row = row_of(result, 0);
    struct integers drawn = row_integers(&row);
    for (size_t i = 0; i < drawn.count; i += 3) {
        struct stored_queue *stored = pass->ticked.queues[integer_at(drawn, i) - 1];
        if (integer_at(drawn, i + 1))
            sequence_note_seen(stored, integer_at(drawn, i + 1), integer_at(drawn, i + 2));
        else if (stored_queue_is_live(stored)) /* it was locked */
            ticks_note_events(stored);
    }
}

/* `amqp` can move on in these empty queues once they are saved afresh. */
static void save_lagging(const struct store_context *context, const PGresult *result)
{
    for (int i = 0; i < PQntuples(result); i++) {
        struct row row = row_of(result, i);
        struct stored_queue *stored = stored_queue_find(context, row_bytes(&row));
        if (stored) {
            reader_catch_up(stored);
            storage_mark_unsaved(stored->queue);
        }
    }
}

static void apply(void *argument, PGresult *const *results, bool is_current)
{
    struct pass *pass = argument;
    struct ticker *ticker = pass->ticker;
    results++;
    if (pass->ticks_others) {
        struct row row = row_of(results[pass->statements - 1], 0);
        ticker->has_others = row_boolean(&row);
    }
    if (pass->ticked.count && is_current)
        note_drawn_ids(pass, *results);
    results += pass->ticked.count > 0;
    if (pass->reads_subscribers)
        tick_schedule_set_subscribed(ticker->schedule, ticker->context, *results++);
    if (pass->ticks_idle)
        save_lagging(ticker->context, *results);
}

static void pause_for(struct ticker *ticker, int64_t pause)
{
    int64_t next_round = ticker->round_at + ROUND_MS;
    ticker->is_passing = false;
    ticker->pauses_until = context_now(ticker->context) + pause;
    timer_set(ticker->context->clock, &ticker->timer,
              next_round > ticker->pauses_until ? next_round : ticker->pauses_until);
}

static void release_queues(const struct queue_list *list, void (*visit)(struct stored_queue *))
{
    for (size_t i = 0; i < list->count; i++) {
        if (visit && stored_queue_is_live(list->queues[i]))
            visit(list->queues[i]);
        stored_queue_release(list->queues[i]);
    }
}

static void end_pass(void *argument, const struct failure *failure)
{
    struct pass *pass = argument;
    struct ticker *ticker = pass->ticker;
    if (failure)
        context_report(ticker->context, "tick", failure);
    scheduler_note_pass(&ticker->scheduler, failure, !modes_all_stay_own(ticker->modes));
    if (failure && pass->reads_subscribers)
        tick_schedule_forget_subscribers(ticker->schedule);
    release_queues(&pass->ticked, failure ? ticks_note_events : mode_note_tick);
    release_queues(&pass->advanced, failure ? ticks_advance_later : NULL);
    bool is_behind = !failure && pass->ticked.count == QUEUES_AT_ONCE;
    free(pass);
    pause_for(ticker, is_behind ? 1 : PASS_MS);
}

static bool are_others_active(const struct store_context *context)
{
    return context_now(context) - context->snapshot.others_active_at < OTHERS_STAY_ACTIVE_MS;
}

/* Looking for the first queue that AMQP does not know reads all, so more queues make it rarer. */
static int64_t others_period(const struct ticker *ticker)
{
    return ticker->has_others ? OTHERS_MS
                              : greater(OTHERS_MS, (int64_t)map_count(&ticker->context->queues));
}

static void send_tick_others(struct pass *pass)
{
    struct ticker *ticker = pass->ticker;
    uint64_t epoch = ticker->context->snapshot.epoch;
    struct parameters parameters = {0};
    parameter_integer(&parameters,
                      ticker->has_others || pass->ticks_idle || ticker->others_epoch != epoch);
    send_statement(pass, "tick_others", &parameters);
    ticker->has_others = true;
    ticker->others_epoch = epoch;
    ticker->others_ticked_at = context_now(ticker->context);
}

static void send_pass(struct pass *pass)
{
    struct ticker *ticker = pass->ticker;
    struct tick_schedule *schedule = ticker->schedule;
    int64_t now = context_now(ticker->context);
    bool ends_round = now - ticker->round_at >= ROUND_MS;
    pass->ticked.count =
        tick_schedule_take_ticks(schedule, pass->ticked.queues, QUEUES_AT_ONCE, TICKS_IN_TURN);
    pass->advanced.count =
        tick_schedule_take_advances(schedule, pass->advanced.queues, ADVANCES_IN_TURN);
    pass->reads_subscribers =
        (ends_round || tick_schedule_has_waiting(schedule)) &&
        tick_schedule_renew_subscribers(schedule, ticker->context->snapshot.epoch);
    pass->ticks_idle =
        ends_round && context_may_scan_queues(ticker->context, &ticker->idle_ticked_at);
    pass->ticks_others = ends_round || (are_others_active(ticker->context) &&
                                        now - ticker->others_ticked_at >= others_period(ticker));
    if (ends_round)
        scheduler_watch(&ticker->scheduler);
    send_for_queues(pass, "tick", &pass->ticked);
    if (pass->reads_subscribers)
        send_statement(pass, "subscribed", NULL);
    if (pass->ticks_idle)
        send_statement(pass, "tick_idle", NULL);
    send_for_queues(pass, "advance", &pass->advanced);
    if (pass->ticks_others)
        send_tick_others(pass);
    if (ends_round) { /* pg_cron's ticks, and dead workers, are noticed no other way */
        ticker->round_at = now;
        modes_visit(ticker->modes, mode_note_tick);
    } else {
        modes_visit(ticker->modes, mode_retry_claim);
    }
}

static void on_pass_due(struct timer *timer)
{
    static const struct own_transaction_calls calls = {apply, end_pass};
    struct ticker *ticker = CONTAINER_OF(timer, struct ticker, timer);
    struct pass *pass = allocate_zeroed(sizeof *pass);
    pass->ticker = ticker;
    if (context_is_ready(ticker->context) && ticker->connection->is_up)
        send_pass(pass);
    if (pass->statements) {
        ticker->is_passing = true;
        own_transaction_commit(ticker->context, ticker->connection, pass->statements, &calls, pass);
    } else {
        free(pass);
        pause_for(ticker, PASS_MS);
    }
}

void ticker_flush(struct ticker *ticker)
{
    if (!ticker->is_passing &&
        (!tick_schedule_is_empty(ticker->schedule) || are_others_active(ticker->context)))
        timer_set_by(ticker->context->clock, &ticker->timer, ticker->pauses_until);
}

struct ticker *ticker_create(struct store_context *context, struct pg_connection *connection,
                             struct tick_schedule *schedule, struct modes *modes)
{
    struct ticker *ticker = allocate(sizeof *ticker);
    *ticker = (struct ticker){.context = context,
                              .connection = connection,
                              .schedule = schedule,
                              .modes = modes,
                              .scheduler = {.context = context, .connection = connection},
                              .timer.fire = on_pass_due};
    context_set_timer(context, &ticker->timer, PASS_MS);
    return ticker;
}

void ticker_destroy(struct ticker *ticker)
{
    timer_cancel(ticker->context->clock, &ticker->timer);
    free(ticker);
}

bool ticker_has_other_queues(const struct ticker *ticker)
{
    return ticker->has_others;
}

bool ticker_is_scheduler_stalled(const struct ticker *ticker)
{
    return ticker->scheduler.is_stalled;
}

void ticker_note_closed_queue(struct ticker *ticker)
{
    ticker->others_epoch = 0;
}
