#include "store/ticker.h"

#include "store/intake.h"
#include "store/state.h"

enum {
    PASS_MS = 50,
    ROUND_MS = 1000,
    OTHERS_MS = 100,
    OTHERS_STAY_ACTIVE_MS = 5000,
    QUEUES_AT_ONCE = 128,
};

struct batch {
    size_t count;
    struct stored_queue *queues[QUEUES_AT_ONCE];
};

/* One transaction. Its results are in this order, for the parts that it has. */
struct pass {
    struct postgres_store *store;
    uint64_t generation;
    struct batch ticked;
    bool sweeps;
    struct batch advanced;
    size_t statements;
};

static void send_batch(struct pass *pass, const char *statement, const struct batch *batch)
{
    if (batch->count == 0)
        return;
    struct array names = {0};
    for (size_t i = 0; i < batch->count; i++)
        array_add_text(&names, batch->queues[i]->name);
    struct parameters parameters = {0};
    parameter_texts(&parameters, &names);
    pipeline_send(pass->store->keeper, statement, &parameters);
    pass->statements++;
}

static void send_plain(struct pass *pass, const char *statement)
{
    pipeline_send(pass->store->keeper, statement, NULL);
    pass->statements++;
}

static void tick_later(struct stored_queue *stored)
{
    if (stored_queue_is_live(stored))
        list_enlist(&stored->store->ticker.to_tick, &stored->in_to_tick);
}

static void apply_sweep(struct postgres_store *store, const PGresult *result)
{
    for (int i = 0; i < PQntuples(result); i++) {
        struct row row = row_of(result, i);
        struct stored_queue *stored =
            MAP_FIND(&store->queues, row_bytes(&row), struct stored_queue);
        if (stored && stored_queue_is_live(stored)) {
            reader_catch_up(stored);
            queue_mark_unsaved(stored->queue);
        }
    }
}

static void apply(struct pass *pass, PGresult *const *results)
{
    if (pass->ticked.count) {
        struct row row = row_of(results[0], 0);
        struct integers postponed = row_integers(&row);
        for (size_t i = 0; i < postponed.count; i++)
            tick_later(pass->ticked.queues[integer_at(postponed, i) - 1]);
        struct integers drawn = row_integers(&row);
        for (size_t i = 0; i < drawn.count && pass->generation == pass->store->generation; i += 3)
            range_set_remove(&pass->ticked.queues[integer_at(drawn, i) - 1]->unseen_ids,
                             integer_at(drawn, i + 1), integer_at(drawn, i + 2));
    }
    if (pass->sweeps)
        apply_sweep(pass->store, results[pass->ticked.count > 0]);
    struct row row = row_of(results[pass->statements - 1], 0);
    if (pass->generation == pass->store->generation)
        watcher_note_own(pass->store, row_integer(&row));
}

static void rest(struct postgres_store *store, int64_t pause)
{
    struct ticker *ticker = &store->ticker;
    int64_t next_round = ticker->round_at + ROUND_MS;
    ticker->is_passing = false;
    ticker->rests_until = store_now(store) + pause;
    timer_set(&store->broker->clock, &ticker->timer,
              next_round > ticker->rests_until ? next_round : ticker->rests_until);
}

static void on_passed(void *context, PGresult *const *results, const struct failure *failure)
{
    struct pass *pass = context;
    struct postgres_store *store = pass->store;
    bool was_full = pass->advanced.count == QUEUES_AT_ONCE;
    if (failure)
        store_report(store, "tick", failure);
    else
        apply(pass, results);
    for (size_t i = 0; i < pass->ticked.count; i++) {
        if (failure)
            tick_later(pass->ticked.queues[i]);
        else
            intake_note_tick(pass->ticked.queues[i]);
        stored_queue_release(pass->ticked.queues[i]);
    }
    for (size_t i = 0; i < pass->advanced.count; i++) {
        struct stored_queue *stored = pass->advanced.queues[i];
        if (failure && stored_queue_is_live(stored))
            list_enlist(&store->ticker.to_advance, &stored->in_to_advance);
        stored_queue_release(stored);
    }
    free(pass);
    rest(store, was_full && !failure ? 1 : PASS_MS);
}

static void take_batch(struct batch *batch, struct list *list, size_t link_offset)
{
    for (struct stored_queue *stored;
         batch->count < QUEUES_AT_ONCE && (stored = list_pop_item(list, link_offset));)
        batch->queues[batch->count++] = stored_queue_retain(stored);
}

static void send_pass(struct pass *pass)
{
    struct postgres_store *store = pass->store;
    struct ticker *ticker = &store->ticker;
    int64_t now = store_now(store);
    take_batch(&pass->ticked, &ticker->to_tick, offsetof(struct stored_queue, in_to_tick));
    take_batch(&pass->advanced, &ticker->to_advance, offsetof(struct stored_queue, in_to_advance));
    bool ends_round = now - ticker->round_at >= ROUND_MS;
    pass->sweeps = ends_round && store_may_survey(store, &ticker->swept_at);
    send_batch(pass, "tick", &pass->ticked);
    if (pass->sweeps)
        send_plain(pass, "sweep");
    if (ends_round) {
        ticker->round_at = now;
        intakes_sweep(store);
    }
    send_batch(pass, "advance", &pass->advanced);
    if (ends_round || (now - store->watcher.others_active_at < OTHERS_STAY_ACTIVE_MS &&
                       now - ticker->others_ticked_at >= OTHERS_MS)) {
        ticker->others_ticked_at = now;
        send_plain(pass, "tick_others");
    }
}

static void on_pass_due(struct timer *timer)
{
    struct postgres_store *store = CONTAINER_OF(timer, struct postgres_store, ticker.timer);
    struct pass *pass = allocate_zeroed(sizeof *pass);
    pass->store = store;
    pass->generation = store->generation;
    if (store->is_in_step && pipeline_is_up(store->keeper))
        send_pass(pass);
    if (pass->statements) {
        store->ticker.is_passing = true;
        send_plain(pass, "own_txid");
        pipeline_commit(store->keeper, on_passed, pass);
    } else {
        free(pass);
        rest(store, PASS_MS);
    }
}

void ticker_flush(struct postgres_store *store)
{
    struct ticker *ticker = &store->ticker;
    if (!ticker->is_passing &&
        (!list_is_empty(&ticker->to_tick) || !list_is_empty(&ticker->to_advance) ||
         store_now(store) - store->watcher.others_active_at < OTHERS_STAY_ACTIVE_MS))
        timer_set_by(&store->broker->clock, &ticker->timer, ticker->rests_until);
}

void ticker_init(struct postgres_store *store)
{
    list_init(&store->ticker.to_tick);
    list_init(&store->ticker.to_advance);
    store->ticker.timer.fire = on_pass_due;
    store_set_timer(store, &store->ticker.timer, PASS_MS);
}

void ticker_free(struct postgres_store *store)
{
    timer_cancel(&store->broker->clock, &store->ticker.timer);
}
