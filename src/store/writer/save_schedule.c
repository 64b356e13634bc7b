#include "store/writer/save_schedule.h"

#include "store/pgque/pending.h"

enum {
    SAVE_INTERVAL_MS = 100,
    MS_FOR_A_QUEUE = 1,
    HELD_MS_FOR_A_QUEUE = 50,
    ENTRIES_FOR_A_MS = 500,
    LONGEST_INTERVAL_MS = 5000,
};

struct queue_saves {
    struct stored_queue *stored;
    struct save_schedule *schedule;
    struct list in_to_save; /* either list */
    struct list in_to_copy_forward;
    int64_t copy_before_txid;
    int64_t sent_at;
};

/* The more queues have changed, the longer they wait: a save costs about what an insert does, and
 * while a snapshot is held it leaves a row version that nothing can remove. */
static bool must_wait(const struct save_schedule *schedule, size_t queues)
{
    int64_t waited = context_now(schedule->context) - schedule->fell_due_at;
    int64_t each = schedule->context->horizon.is_held ? HELD_MS_FOR_A_QUEUE : MS_FOR_A_QUEUE;
    return waited < LONGEST_INTERVAL_MS && waited < (int64_t)queues * each;
}

/* A save visits each of the queue's entries, so a queue with very many is saved less often. */
static bool is_too_early(const struct queue_saves *saves)
{
    int64_t interval =
        lesser(pending_entries(saves->stored) / ENTRIES_FOR_A_MS, LONGEST_INTERVAL_MS);
    return interval > SAVE_INTERVAL_MS &&
           context_now(saves->stored->context) - saves->sent_at < interval;
}

static void on_saves_due(struct timer *timer)
{
    struct save_schedule *schedule = CONTAINER_OF(timer, struct save_schedule, timer);
    list_for_each (saves, &schedule->to_save_later, struct queue_saves, in_to_save)
        if (!is_too_early(saves))
            list_move_to_end(&schedule->to_save, &saves->in_to_save);
    if (!list_is_empty(&schedule->to_save_later))
        context_set_timer(schedule->context, timer, SAVE_INTERVAL_MS);
    size_t queues = 0;
    list_for_each (saves, &schedule->to_save, struct queue_saves, in_to_save)
        queues++;
    if (must_wait(schedule, queues)) {
        context_set_timer(schedule->context, timer, SAVE_INTERVAL_MS);
        return;
    }
    schedule->saves_due = queues;
    schedule->fell_due_at = context_now(schedule->context);
}

void save_schedule_init(struct save_schedule *schedule, struct store_context *context)
{
    *schedule = (struct save_schedule){.context = context, .timer.fire = on_saves_due};
    list_init(&schedule->to_save);
    list_init(&schedule->to_save_later);
    list_init(&schedule->to_copy_forward);
}

void save_schedule_free(struct save_schedule *schedule)
{
    timer_cancel(schedule->context->clock, &schedule->timer);
}

void save_schedule_hurry(struct save_schedule *schedule)
{
    list_insert_all_after(&schedule->to_save, &schedule->to_save_later);
    schedule->saves_due = SIZE_MAX;
}

struct stored_queue *save_schedule_next_save(struct save_schedule *schedule)
{
    for (struct queue_saves *saves;
         schedule->saves_due &&
         (saves = LIST_POP(&schedule->to_save, struct queue_saves, in_to_save));) {
        schedule->saves_due = list_is_empty(&schedule->to_save) ? 0 : schedule->saves_due - 1;
        if (stored_queue_is_live(saves->stored))
            return saves->stored;
    }
    schedule->saves_due = 0;
    return NULL;
}

struct stored_queue *save_schedule_next_copy(struct save_schedule *schedule, int64_t *before_txid)
{
    struct queue_saves *saves =
        LIST_POP(&schedule->to_copy_forward, struct queue_saves, in_to_copy_forward);
    if (!saves || !stored_queue_is_live(saves->stored))
        return NULL;
    *before_txid = saves->copy_before_txid;
    return saves->stored;
}

void saves_create(struct save_schedule *schedule, struct stored_queue *stored)
{
    stored->saves = allocate(sizeof *stored->saves);
    *stored->saves = (struct queue_saves){.stored = stored, .schedule = schedule};
    list_init(&stored->saves->in_to_save);
    list_init(&stored->saves->in_to_copy_forward);
}

void saves_close(struct stored_queue *stored)
{
    list_remove(&stored->saves->in_to_save);
    list_remove(&stored->saves->in_to_copy_forward);
}

void saves_free(struct stored_queue *stored)
{
    assert(!list_is_linked(&stored->saves->in_to_save) &&
           !list_is_linked(&stored->saves->in_to_copy_forward));
    free(stored->saves);
}

void save_soon(struct stored_queue *stored)
{
    struct save_schedule *schedule = stored->saves->schedule;
    list_enlist(is_too_early(stored->saves) ? &schedule->to_save_later : &schedule->to_save,
                &stored->saves->in_to_save);
    timer_set_by(stored->context->clock, &schedule->timer,
                 context_now(stored->context) + SAVE_INTERVAL_MS);
}

void saves_note_sent(struct stored_queue *stored)
{
    list_remove(&stored->saves->in_to_save);
    stored->saves->sent_at = context_now(stored->context);
    storage_note_saved(stored->queue);
}

void copy_forward_soon(struct stored_queue *stored, int64_t before_txid)
{
    stored->saves->copy_before_txid = before_txid;
    list_enlist(&stored->saves->schedule->to_copy_forward, &stored->saves->in_to_copy_forward);
}
