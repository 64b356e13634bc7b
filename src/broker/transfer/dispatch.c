#include "broker/transfer/dispatch.h"

#include "broker/exchange/history.h"
#include "broker/queue/dead_letter.h"
#include "broker/queue/limits.h"
#include "broker/transfer/change.h"
#include "broker/transfer/duplicates.h"
#include "broker/transfer/flow.h"

bool route_needs_store(const struct route *route)
{
    for (size_t i = 0; i < route->count; i++)
        if (route->queues[i]->is_stored || route->queues[i]->keys.open_changes)
            return true;
    for (size_t i = 0; i < route->gate_count; i++)
        if (route->gates[i].is_stored)
            return true;
    return route->delayer_count > 0;
}

/* An empty queue with a consumer takes no memory for long, and may carry the replies that let a
 * full one drain. */
static bool keeps_in_memory(const struct queue *queue)
{
    return !queue->is_stored && (queue->consumer_count == 0 || queue->ready.count ||
                                 queue->unacked.count || queue_delayed(queue).count);
}

static bool has_blocked_queue(const struct route *route)
{
    for (size_t i = 0; i < route->count; i++)
        if (route->queues[i]->blocked_changes)
            return true;
    return false;
}

enum obstacle dispatch_obstacle(const struct dispatch *dispatch, const struct route *route,
                                const struct message *message)
{
    const struct journal *journal = dispatch->journal;
    if (route_needs_store(route)) {
        if (journal->is_stalled || has_blocked_queue(route))
            return OBSTACLE_STORE;
        if (dispatch->vhost->state != VHOST_READY ||
            !journal_has_room(journal, dispatch->session, route->queues, route->count, message))
            return OBSTACLE_PACE;
    }
    if (route->gate_count && route_awaits_key(dispatch->vhost, route))
        return OBSTACLE_PACE;
    for (size_t i = 0; i < route->count; i++)
        if (queue_is_being_emptied(route->queues[i]) || route->queues[i]->actions.filling ||
            queue_admits(route->queues[i], message) == UNDECIDED)
            return OBSTACLE_PACE;
    /* Memory comes after those, since a move within memory may disregard it. A message that is
     * larger than the limit must not wait for itself. */
    bool is_full = memory_is_full_without(&journal->broker->meter,
                                          message->is_metered ? message_footprint(message) : 0);
    for (size_t i = 0; i < route->count; i++) {
        const struct queue *queue = route->queues[i];
        if (is_full && keeps_in_memory(queue))
            return OBSTACLE_MEMORY;
        if (dispatch->session && dead_letters_pile_up(queue))
            return OBSTACLE_PACE;
    }
    return OBSTACLE_NONE;
}

void dispatch_change(struct dispatch *dispatch, struct change *change)
{
    if (dispatch->last)
        dispatch->last->joined = true;
    dispatch->last = change;
    journal_submit(dispatch->journal, change, dispatch->session);
}

/* A transaction's route may name an exchange that has been deleted or replaced since. */
static void add_to_histories(const struct vhost *vhost, const struct route *route,
                             struct message *message)
{
    for (size_t i = 0; i < route->history_count; i++) {
        const struct exchange *exchange = vhost_find_exchange(vhost, route->histories[i]);
        if (exchange && exchange->history)
            history_add(exchange->history, message);
    }
}

static bool is_refused(struct dispatch *dispatch, struct queue *queue, struct message *message)
{
    if (dispatch->is_admitted || queue_admits(queue, message) != REFUSED)
        return false;
    dispatch->was_refused = true;
    dead_letter_refused(queue, message);
    return true;
}

/* Returns whether the queue is to get the message with a commit. One in memory does so to keep its
 * order, too. */
static bool offer(struct dispatch *dispatch, struct queue *queue, struct key_check *condition,
                  struct message *message)
{
    if (queue->deleted || !key_check_passes(condition))
        return false;
    if (is_refused(dispatch, queue, message)) {
        key_check_refuse(condition);
        return false;
    }
    key_check_take(condition);
    if (queue->is_stored || dispatch->is_atomic || queue->keys.open_changes ||
        key_check_awaits_store(condition)) {
        queue->keys.open_changes += condition || !queue->is_stored;
        return true;
    }
    if (key_check_admit(condition)) {
        queue_count(queue, TRAFFIC_PUBLISH);
        queue_enqueue(queue, message);
    }
    return false;
}

static void delay_on_condition(struct dispatch *dispatch, const struct route *route, size_t index,
                               struct key_check *condition, struct message *message)
{
    struct change *change =
        change_to_delay(dispatch->vhost, route->delayers[index], message, route->delay);
    change->checks = key_checks_allocate(dispatch->vhost, 0, 1);
    change->checks->conditions[0] = condition;
    dispatch_change(dispatch, change);
}

static void dispatch_once(struct dispatch *dispatch, struct route *route, struct message *message)
{
    struct known_keys *known = duplicates_known_to(dispatch->session);
    struct key_checks *checks = key_checks_create(dispatch->vhost, route, message, known);
    size_t deferred = 0;
    for (size_t i = 0; i < route->count; i++) {
        struct queue *queue = route->queues[i];
        struct change *forgetting = change_to_forget_keys(queue);
        if (forgetting)
            dispatch_change(dispatch, forgetting);
        if (!offer(dispatch, queue, checks->conditions[i], message))
            continue;
        checks->conditions[deferred] = checks->conditions[i];
        route->queues[i] = route->queues[deferred];
        route->queues[deferred++] = queue;
    }
    struct key_check **delays = checks->conditions + route->count;
    for (size_t i = 0; i < route->delayer_count; i++)
        if (key_check_passes(delays[i]))
            key_check_take(delays[i]);
    key_checks_prepare(dispatch->vhost, checks, known);
    if (!deferred && !route->delayer_count) {
        key_checks_complete(dispatch->journal->broker, checks, true);
        return;
    }
    struct change *change = change_to_append(message, route->queues, deferred);
    change->checks = checks;
    if (route->gate_count) /* its record refers to the exchange's */
        change->subjects[0] =
            journal_subject(SUBJECT_EXCHANGE, dispatch->vhost->name, gate_name(route->gates));
    dispatch_change(dispatch, change);
    for (size_t i = 0; i < route->delayer_count; i++)
        delay_on_condition(dispatch, route, i, delays[i], message);
}

void dispatch_message(struct dispatch *dispatch, struct route *route, struct message *message)
{
    add_to_histories(dispatch->vhost, route, message);
    if (dispatch->deduplicates && route_deduplicates(route)) {
        dispatch_once(dispatch, route, message);
        return;
    }
    size_t deferred = 0;
    for (size_t i = 0; i < route->count; i++) {
        struct queue *queue = route->queues[i];
        if (queue->deleted || is_refused(dispatch, queue, message))
            continue;
        queue_count(queue, TRAFFIC_PUBLISH);
        if (queue->is_stored || dispatch->is_atomic) {
            route->queues[i] = route->queues[deferred];
            route->queues[deferred++] = queue;
        } else {
            queue_enqueue(queue, message);
        }
    }
    if (deferred)
        dispatch_change(dispatch, change_to_append(message, route->queues, deferred));
    for (size_t i = 0; i < route->delayer_count; i++)
        dispatch_change(
            dispatch, change_to_delay(dispatch->vhost, route->delayers[i], message, route->delay));
}

struct outcome publisher_check_room(const struct dispatch *dispatch, const struct route *route,
                                    const struct message *message)
{
    enum obstacle obstacle = dispatch_obstacle(dispatch, route, message);
    if (obstacle == OBSTACLE_STORE) {
        client_block(dispatch->session->client, BLOCKED_BY_STORE);
    } else if (obstacle == OBSTACLE_MEMORY) {
        dispatch->journal->broker->memory_alarm = true;
        client_block(dispatch->session->client, BLOCKED_BY_MEMORY);
    }
    return obstacle ? NOT_YET : DONE;
}
