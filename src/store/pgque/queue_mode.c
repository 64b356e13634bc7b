#include "store/pgque/queue_mode.h"

#include "store/pgque/backlog_saves.h"

struct mode {
    struct stored_queue *stored;
    struct modes *modes;
    enum mode_state state;
    bool has_asked_for_tick;
    bool may_have_batch;
    bool was_locked;        /* a worker's transaction kept it from its last claim */
    int64_t start;          /* of the new mode: a tick for shared, a transaction for sql-only */
    struct range_set taken; /* while it awaits a tick: the tick must show all of these */
    struct range_set claimed_since_save;
    struct range_set unsearched;
    struct list in_not_own;
    struct list in_to_step;
};

static const struct phase {
    enum queue_mode saved;
    enum queue_mode current;
    bool awaits_tick;
} phases[] = {
    [IN_OWN] = {MODE_OWN, MODE_OWN, false},
    [IN_SQL_ONLY] = {MODE_SQL_ONLY, MODE_SQL_ONLY, false},
    [IN_SHARED] = {MODE_SHARED, MODE_SHARED, false},
    [OWN_AWAITING_TICK] = {MODE_OWN, MODE_OWN, true},
    [SQL_ONLY_AWAITING_TICK] = {MODE_SQL_ONLY, MODE_SQL_ONLY, true},
    [OWN_TO_SQL_ONLY] = {MODE_OWN, MODE_SQL_ONLY, false},
    [OWN_TO_SHARED] = {MODE_OWN, MODE_SHARED, false},
    [SQL_ONLY_TO_OWN] = {MODE_SQL_ONLY, MODE_OWN, false},
    [SQL_ONLY_TO_SHARED] = {MODE_SQL_ONLY, MODE_SHARED, false},
    [SHARED_TO_OWN] = {MODE_SHARED, MODE_OWN, false},
    [SHARED_TO_SQL_ONLY] = {MODE_SHARED, MODE_SQL_ONLY, false},
};

static struct phase phase_of(const struct stored_queue *stored)
{
    return phases[stored->mode->state];
}

static bool is_unsaved(struct phase phase)
{
    return phase.saved != phase.current;
}

static enum mode_state state_of(struct phase phase)
{
    enum mode_state state = IN_OWN;
    while (phases[state].saved != phase.saved || phases[state].current != phase.current ||
           phases[state].awaits_tick != phase.awaits_tick) {
        state++;
        assert(state < COUNT_OF(phases));
    }
    return state;
}

/* One change is saved before the next begins, and `shared` is entered only by way of a tick. */
static void enter(struct stored_queue *stored, struct phase next)
{
    assert(is_unsaved(phase_of(stored))
               ? next.saved == mode_current(stored) && next.current == next.saved
               : next.saved == mode_current(stored) &&
                     mode_awaits_tick(stored) == (next.current == MODE_SHARED));
    stored->mode->state = state_of(next);
    storage_wake(stored->queue);
}

static void begin_change(struct stored_queue *stored, enum queue_mode mode)
{
    enter(stored, (struct phase){mode_current(stored), mode, false});
}

void modes_init(struct modes *modes)
{
    list_init(&modes->not_own);
    list_init(&modes->to_step);
}

void modes_visit(struct modes *modes, void (*visit)(struct stored_queue *stored))
{
    list_for_each (mode, &modes->not_own, struct mode, in_not_own)
        visit(mode->stored);
}

struct stored_queue *modes_next_to_step(struct modes *modes)
{
    struct mode *mode = LIST_POP(&modes->to_step, struct mode, in_to_step);
    return mode ? mode->stored : NULL;
}

void mode_create(struct modes *modes, struct stored_queue *stored)
{
    stored->mode = allocate(sizeof *stored->mode);
    *stored->mode = (struct mode){.stored = stored, .modes = modes, .may_have_batch = true};
    list_init(&stored->mode->in_not_own);
    list_init(&stored->mode->in_to_step);
}

void mode_close(struct stored_queue *stored)
{
    list_remove(&stored->mode->in_not_own);
    list_remove(&stored->mode->in_to_step);
}

void mode_free(struct stored_queue *stored)
{
    struct mode *mode = stored->mode;
    assert(!list_is_linked(&mode->in_not_own) && !list_is_linked(&mode->in_to_step));
    range_set_free(&mode->taken);
    range_set_free(&mode->claimed_since_save);
    range_set_free(&mode->unsearched);
    free(mode);
}

enum mode_state mode_state(const struct stored_queue *stored)
{
    return stored->mode->state;
}

enum queue_mode mode_current(const struct stored_queue *stored)
{
    return phase_of(stored).current;
}

enum sharing_state mode_sharing(const struct stored_queue *stored)
{
    if (mode_state(stored) != IN_SHARED)
        return NOT_SHARED;
    return backlogs_uncounted(stored)->count ? SHARED_AWAITING_COUNT : SHARED;
}

bool mode_awaits_tick(const struct stored_queue *stored)
{
    return phase_of(stored).awaits_tick;
}

bool mode_is_changing(const struct stored_queue *stored)
{
    return is_unsaved(phase_of(stored)) || mode_awaits_tick(stored);
}

const struct range_set *mode_unsearched(const struct stored_queue *stored)
{
    return mode_takes_all(stored) ? backlogs_uncounted(stored) : &stored->mode->unsearched;
}

void mode_note_searched(struct stored_queue *stored, const struct range_set *txids)
{
    if (mode_takes_all(stored))
        backlogs_note_counted(stored, txids);
    else
        mode_note_searched_for_ticks(stored, txids);
}

void mode_note_searched_for_ticks(struct stored_queue *stored, const struct range_set *txids)
{
    range_set_remove_all(&stored->mode->unsearched, txids);
}

bool mode_begin_search(struct stored_queue *stored)
{
    struct range_set *unsearched = &stored->mode->unsearched;
    if (unsearched->count)
        return false;
    range_set_add(unsearched, 0, RANGE_OPEN);
    range_set_remove_all(unsearched, &stored->context->snapshot.finished);
    return true;
}

void mode_forget_search(struct stored_queue *stored)
{
    range_set_free(&stored->mode->unsearched);
}

static bool is_empty(const struct stored_queue *stored)
{
    return !storage_next_entry(stored->queue, NULL) && storage_ready_count(stored->queue) == 0 &&
           storage_stored_retries(stored->queue) == 0 && backlogs_uncounted(stored)->count == 0;
}

static bool wants_batch(const struct stored_queue *stored)
{
    return stored->mode->may_have_batch && mode_state(stored) == IN_SHARED &&
           stored->options.mode == MODE_SHARED && storage_wants_batch(stored->queue);
}

/* What a shared queue holds goes back to the group before AMQP leaves it to SQL. An `own`
 * queue may still be handing back from when it was shared, which needs the subscription. */
static bool can_change(const struct stored_queue *stored)
{
    if (stored->options.mode == mode_current(stored))
        return false;
    if (stored->options.mode != MODE_SQL_ONLY)
        return true;
    return mode_current(stored) == MODE_SHARED ? is_empty(stored)
                                               : !storage_is_handing_back(stored->queue);
}

void mode_review(struct stored_queue *stored)
{
    struct mode *mode = stored->mode;
    if (!stored_queue_is_live(stored))
        return;
    if (mode_takes_all(stored) && !can_change(stored)) {
        list_remove(&mode->in_not_own);
        return;
    }
    list_enlist(&mode->modes->not_own, &mode->in_not_own);
    if (is_unsaved(phase_of(stored)) || can_change(stored) || wants_batch(stored) ||
        mode_awaits_tick(stored))
        list_enlist(&mode->modes->to_step, &mode->in_to_step);
}

void mode_note_tick(struct stored_queue *stored)
{
    stored->mode->may_have_batch = true;
    stored->mode->was_locked = false;
    mode_review(stored);
}

void mode_retry_claim(struct stored_queue *stored)
{
    if (stored->mode->was_locked)
        mode_note_tick(stored);
}

/* Reads a set of claimed transactions, and returns whether it has any. */
static bool add_claimed(struct stored_queue *stored, struct row *row)
{
    struct range_set claimed = {0};
    row_set(row, &claimed);
    bool has_claimed = claimed.count > 0;
    backlogs_admit(stored, &claimed);
    range_set_add_all(&stored->mode->claimed_since_save, &claimed);
    range_set_free(&claimed);
    storage_wake(stored->queue);
    mode_review(stored);
    return has_claimed;
}

void mode_restore(struct stored_queue *stored, struct row *row)
{
    struct bytes name = row_bytes(row);
    for (enum queue_mode mode = MODE_OWN; mode_names[mode]; mode++)
        if (bytes_are(name, mode_names[mode]))
            stored->mode->state = state_of((struct phase){mode, mode, false});
    add_claimed(stored, row);
}

static void await_tick(struct stored_queue *stored)
{
    enter(stored, (struct phase){mode_current(stored), mode_current(stored), true});
    const struct snapshot *snapshot = &stored->context->snapshot;
    range_set_assign(&stored->mode->taken, &snapshot->finished);
    range_set_add_all(&stored->mode->taken, &snapshot->own);
    range_set_add(&stored->mode->taken, snapshot->last_commit, snapshot->last_commit + 1);
}

static void stop_taking_events(struct stored_queue *stored)
{
    int64_t last_txid = stored->context->snapshot.last_commit;
    int64_t next_txid = stored->context->snapshot.next_txid;
    stored->mode->start = last_txid + 1 > next_txid ? last_txid + 1 : next_txid;
    backlogs_limit(stored, RANGE_SET_OF(0, stored->mode->start));
}

enum mode_step mode_step(struct stored_queue *stored)
{
    if (is_unsaved(phase_of(stored)))
        return STEP_SAVE;
    if (mode_awaits_tick(stored))
        return STEP_TICK;
    if (!can_change(stored))
        return wants_batch(stored) ? STEP_SAVE : STEP_NONE;
    if (stored->options.mode == MODE_SHARED) {
        await_tick(stored);
        return STEP_TICK;
    }
    if (mode_current(stored) == MODE_OWN)
        stop_taking_events(stored);
    begin_change(stored, stored->options.mode);
    return STEP_SAVE;
}

bool mode_ask_for_start_tick(struct stored_queue *stored)
{
    assert(mode_awaits_tick(stored));
    if (stored->mode->has_asked_for_tick)
        return false;
    stored->mode->has_asked_for_tick = true;
    return true;
}

static bool is_within(const struct range_set *part, const struct range_set *whole)
{
    struct range_set beyond = {0};
    range_set_assign(&beyond, part);
    range_set_remove_all(&beyond, whole);
    bool is_covered = beyond.count == 0;
    range_set_free(&beyond);
    return is_covered;
}

/* If the tick will not do, as when pg_cron has yet to make one, the next review asks again. */
void mode_note_start_tick(struct stored_queue *stored, int64_t tick,
                          const struct range_set *finished)
{
    stored->mode->has_asked_for_tick = false;
    if (!finished || !is_within(&stored->mode->taken, finished))
        return;
    stored->mode->start = tick;
    backlogs_limit(stored, finished);
    storage_hand_back_backlog(stored->queue);
    begin_change(stored, MODE_SHARED);
    mode_review(stored);
}

const struct range_set *mode_claimed_since_save(const struct stored_queue *stored)
{
    return &stored->mode->claimed_since_save;
}

void mode_note_saved(struct stored_queue *stored)
{
    backlogs_note_save_committed(stored);
    range_set_free(&stored->mode->claimed_since_save);
    mode_review(stored);
}

enum queue_mode mode_encode(struct stored_queue *stored, bool claims, bool counts_unclaimed,
                            struct parameters *parameters)
{
    claims = stored->options.mode == MODE_SHARED && (claims || wants_batch(stored));
    stored->mode->may_have_batch &= !claims;
    parameter_bytes(parameters, stored->name);
    parameter_bytes(parameters, bytes_of_text(mode_names[mode_current(stored)]));
    parameter_integer(parameters, stored->mode->start);
    parameter_integer(parameters, claims);
    parameter_integer(parameters, stored->options.dead_interval);
    parameter_integer(parameters, counts_unclaimed);
    return mode_current(stored);
}

unsigned mode_note_applied(struct stored_queue *stored, enum queue_mode sent, bool has_counted,
                           const PGresult *result)
{
    bool has_changed = sent != phase_of(stored).saved;
    if (has_changed)
        enter(stored, (struct phase){sent, mode_current(stored), false});
    if (has_changed && sent == MODE_OWN)
        mode_forget_search(stored);
    struct row row = row_of(result, 0);
    bool has_more = row_boolean(&row);
    stored->mode->may_have_batch |= has_changed || has_more;
    int64_t unclaimed = row_integer(&row);
    if (has_counted)
        storage_set_unclaimed(stored->queue, unclaimed);
    struct range_set repeated = {0};
    row_set(&row, &repeated);
    backlogs_add_suspect(stored, &repeated);
    range_set_free(&repeated);
    bool has_claimed = add_claimed(stored, &row);
    stored->mode->was_locked |= row_boolean(&row);
    return (has_changed ? MODE_HAS_CHANGED : 0) | (has_claimed ? MODE_HAS_CLAIMED : 0);
}
