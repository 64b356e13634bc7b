#include "broker/action/action.h"

#include "broker/action/choice.h"
#include "broker/action/in_memory.h"
#include "broker/action/order.h"
#include "broker/action/report.h"
#include "broker/action/unclaimed.h"
#include "broker/queue/delayed_retry.h"
#include "broker/queue/receipts.h"
#include "broker/queue/settled_keys.h"
#include "broker/transfer/change.h"

enum { LOOK_AGAIN_MS = 2, LONGEST_COUNT_MS = 60000 };

static void action_free(struct action *action)
{
    choice_clear(action);
    message_filter_free(&action->filter);
    unclaimed_free(action);
    walk_end(&action->walk);
    if (action->target)
        queue_release(action->target);
    queue_release(action->source);
    free(action->request);
    free(action);
}

static void advance_in(struct action *action, int64_t pause)
{
    struct clock *clock = &action->source->broker->clock;
    timer_set(clock, &action->timer, clock->now + pause);
}

static void enter(struct action *action, enum action_phase phase)
{
    action->phase = phase;
    action->deadline = action->source->broker->clock.now + LONGEST_COUNT_MS;
    advance_in(action, 1);
}

/* The first has begun already if it is a later one that has ended, as when their source goes. */
static void begin_next(const struct queue *source)
{
    list_for_each (action, &source->broker->actions, struct action, link) {
        if (action->source != source)
            continue;
        if (action->phase == PHASE_WAITING)
            enter(action, PHASE_WAITING);
        return;
    }
}

static void end(struct action *action, const char *failure)
{
    struct queue *source = action->source;
    timer_cancel(&source->broker->clock, &action->timer);
    list_remove(&action->link);
    if (--source->actions.waiting)
        begin_next(source);
    queue_schedule(source);
    source->broker->progressed = true;
    json_t *report = failure ? NULL : report_to_json(action);
    action->done(action->context, report, failure);
    json_decref(report);
    action_free(action);
}

static bool is_late(const struct action *action)
{
    return action->source->broker->clock.now > action->deadline;
}

static bool is_stored(const struct queue *queue)
{
    return queue && queue->is_stored;
}

static bool is_at_hand(const struct queue *queue)
{
    return !is_stored(queue) ||
           (queue->stored && queue->vhost->state == VHOST_READY && !queue_is_being_emptied(queue));
}

static void submit_save(struct queue *queue)
{
    journal_submit(queue->journal, change_create(CHANGE_SAVE, &queue, 1), NULL);
}

static bool is_counted(const struct queue *queue, struct count_mark *mark)
{
    return !queue || !queue->stored || queue->journal->store->is_counted(queue->stored, mark);
}

/* A commit ends the watcher's wait inside PostgreSQL. */
static void begin_count(struct action *action)
{
    enter(action, PHASE_COUNTING);
    receipts_check_before_delivery(action->source);
    unclaimed_ask(action);
    if (is_stored(action->source) || is_stored(action->target))
        submit_save(is_stored(action->source) ? action->source : action->target);
}

static void settle(struct action *action)
{
    enter(action, action_settle(action) ? PHASE_RECOUNTING : PHASE_SETTLING);
}

/* The store has corrected the backlogs. What else the settling of an entry does is done here. */
static void note_unloaded_gone(struct queue *source, const struct choice *choice)
{
    struct tally retries = choice->retries;
    delayed_retries_note_stored(source, (struct tally){-retries.count, -retries.bytes}, NEVER);
    if (choice->count == (int64_t)choice->entries.count)
        return;
    queue_forget_key(source, NULL);
    if (source->receipts)
        receipts_want_check(source, &source->receipts->after_purge);
}

static void on_stored(struct waiter *waiter, const char *failure)
{
    struct action *action = CONTAINER_OF(waiter, struct action, waiter);
    if (failure) {
        end(action, failure);
        return;
    }
    if (action->verb != ACTION_REPLAY && action->source->is_stored && !action->source->deleted)
        note_unloaded_gone(action->source, &action->choice);
    settle(action);
}

/* The store acts only on what a committed save has counted. */
static void submit(struct action *action)
{
    struct queue *source = action->source;
    action->phase = PHASE_STORING;
    if (source->is_stored)
        submit_save(source);
    struct change *change = change_create(CHANGE_ACT, &source, source->is_stored);
    change->action = action;
    change->waiter = &action->waiter;
    journal_submit(source->journal, change, NULL);
}

static void await_store(struct action *action)
{
    if (is_at_hand(action->source) && is_at_hand(action->target))
        begin_count(action);
}

/* Whether each of its messages is where its state says. */
static bool is_at_rest(const struct queue *source)
{
    return !receipts_hold_deliveries(source) && !source->dead_letters.delayed.count &&
           !source->settlements.count;
}

static void await_count(struct action *action)
{
    struct queue *source = action->source;
    bool is_source_counted = is_counted(source, &action->source_mark);
    if (!is_counted(action->target, &action->target_mark) || !is_source_counted ||
        !is_at_rest(source) || action->unclaimed.asker) {
        if (is_late(action))
            end(action, "gave up waiting for PostgreSQL to count the messages");
    } else if (source->is_stored) {
        submit(action);
    } else {
        action->next_id = entry_new_id(source, 0);
        walk_start(&action->walk, source, 0);
        enter(action, PHASE_SCANNING);
    }
}

static void scan(struct action *action)
{
    if (!action_scan(action))
        advance_in(action, 1);
    else if (choice_obstacle(action))
        end(action, choice_obstacle(action));
    else if (action->choice.for_store.count)
        submit(action);
    else
        settle(action);
}

static void await_recount(struct action *action)
{
    bool are_counted = true;
    for (size_t i = 0; i < action->choice.targets.count; i++) {
        struct action_target *target = RING_AT(&action->choice.targets, i, struct action_target);
        are_counted &= !target->added.count || is_counted(target->queue, &target->mark);
    }
    if (are_counted || is_late(action) || action->source->broker->stopping)
        end(action, NULL);
}

/* Why an action that has changed nothing yet cannot go on, or NULL. */
static const char *obstacle_to(const struct action *action)
{
    const struct queue *source = action->source;
    bool needs_store =
        source->is_stored || is_stored(action->target) || action->choice.for_store.count;
    if (source->broker->stopping)
        return "the server is stopping";
    if (action->target && action->target->deleted)
        return "the target was deleted meanwhile";
    if (action->unclaimed.failure)
        return action->unclaimed.failure;
    return needs_store && (source->journal->is_out || !source->journal->store) ? OUTAGE_REASON
                                                                               : NULL;
}

static void on_due(struct timer *timer)
{
    static void (*const steps[])(struct action *) = {[PHASE_WAITING] = await_store,
                                                     [PHASE_COUNTING] = await_count,
                                                     [PHASE_SCANNING] = scan,
                                                     [PHASE_SETTLING] = settle,
                                                     [PHASE_RECOUNTING] = await_recount};
    struct action *action = CONTAINER_OF(timer, struct action, timer);
    const char *obstacle = action->phase < PHASE_STORING ? obstacle_to(action) : NULL;
    if (obstacle) {
        end(action, obstacle);
    } else if (action->phase != PHASE_STORING) {
        advance_in(action, LOOK_AGAIN_MS);
        steps[action->phase](action);
    }
}

struct outcome action_start(const struct action_order *order)
{
    struct action *action = allocate(sizeof *action);
    *action = (struct action){.verb = order->verb,
                              .source = queue_retain(order->source),
                              .request = order->request ? format_text("%s", order->request) : NULL,
                              .done = order->done,
                              .context = order->context,
                              .timer.fire = on_due,
                              .waiter.done = on_stored};
    struct outcome outcome = order_read(action, order->body);
    if (outcome.code) {
        action_free(action);
        return outcome;
    }
    list_append(&order->source->broker->actions, &action->link);
    if (order->source->actions.waiting++ == 0)
        enter(action, PHASE_WAITING);
    return DONE;
}

bool action_is_under_way(const struct broker *broker, const char *request)
{
    list_for_each (action, &broker->actions, struct action, link)
        if (action->request && strcmp(action->request, request) == 0)
            return true;
    return false;
}

void actions_note_gone(struct queue *queue)
{
    list_for_each (action, &queue->broker->actions, struct action, link) {
        if (action->source != queue || action->phase == PHASE_STORING)
            continue;
        while (action->phase == PHASE_SETTLING)
            settle(action);
        end(action, action->phase < PHASE_STORING ? "the queue is gone" : NULL);
    }
}
