#include "broker/control/turn.h"

#include "broker/queue/budget.h"
#include "broker/queue/discard.h"
#include "broker/queue/settlement.h"
#include "broker/session/confirm.h"
#include "broker/session/event.h"
#include "broker/transfer/dead_letter_send.h"
#include "broker/transfer/duplicates.h"
#include "broker/transfer/flow.h"
#include "broker/transfer/retry_release.h"

static void queue_advance(struct queue *queue)
{
    if (!queue->broker->stopping || queue_is_shared(queue))
        queue_flow(queue);
    dead_letters_send(queue);
    duplicates_forget_settled(queue);
    if (queue->retries.next_due <= queue->broker->clock.now && !queue->actions.waiting)
        retries_release(queue);
}

void broker_advance_queues(struct broker *broker)
{
    struct list due;
    list_take_all(&due, &broker->scheduled_queues);
    for (struct queue *queue; (queue = LIST_POP(&due, struct queue, scheduled));)
        queue_advance(queue);
}

static void advance_deferred(struct queue *queue)
{
    queue_free_discarded(queue);
    queue_finish_settling(queue);
    if (!queue->deleted)
        queue_advance(queue);
    queue->broker->progressed = true;
}

void broker_advance_deferred(struct broker *broker)
{
    struct list due;
    list_take_all(&due, &broker->deferred_queues);
    broker->steps = 0;
    for (struct queue *queue;
         broker->steps < TURN_STEPS && (queue = LIST_POP(&due, struct queue, deferred));) {
        advance_deferred(queue);
        queue_release(queue);
    }
    list_insert_all_after(&broker->deferred_queues, &due);
    broker->steps = 0;
    broker->turn++;
}

static void resume_sessions(struct broker *broker)
{
    broker->progressed = false;
    struct list waiting;
    list_take_all(&waiting, &broker->waiting_sessions);
    for (struct session *session; (session = LIST_POP(&waiting, struct session, waiting));) {
        if (session->awaits_catching_up && !session_is_caught_up(session))
            list_append(&broker->waiting_sessions, &session->waiting);
        else
            session->client->events->resume(session);
    }
}

void broker_wake_all(struct broker *broker)
{
    map_for_each (vhost, &broker->vhosts, struct vhost)
        map_for_each (queue, &vhost->queues, struct queue)
            queue_schedule(queue);
    broker->progressed = true;
}

static void review_memory(struct broker *broker)
{
    if (broker->memory_alarm && !memory_is_full(&broker->meter)) {
        broker->memory_alarm = false;
        list_for_each (client, &broker->clients, struct client, link)
            client_unblock(client, BLOCKED_BY_MEMORY);
        broker_wake_all(broker);
    }
}

/* A client that still has to wait is blocked again by its next publish. */
static void review_blocked_queues(struct broker *broker)
{
    if (!broker->has_unblocked_queue)
        return;
    broker->has_unblocked_queue = false;
    list_for_each (client, &broker->clients, struct client, link)
        if (!client->vhost->journal->is_stalled)
            client_unblock(client, BLOCKED_BY_STORE);
}

void broker_run(struct broker *broker)
{
    clock_fire_timers(&broker->clock);
    if (broker->progressed)
        dead_letters_resume(broker);
    broker_advance_queues(broker);
    events_review_alarms(broker);
    review_memory(broker);
    review_blocked_queues(broker);
    if (broker->progressed) {
        resume_sessions(broker);
        broker_advance_queues(broker);
    }
    broker_advance_deferred(broker);
    events_review_alarms(broker);
    while (!list_is_empty(&broker->confirming_sessions))
        confirms_flush(LIST_FIRST_OF(&broker->confirming_sessions, struct session, confirms.link));
}

int64_t broker_next_deadline(const struct broker *broker)
{
    bool has_work =
        !list_is_empty(&broker->scheduled_queues) || !list_is_empty(&broker->deferred_queues) ||
        !list_is_empty(&broker->confirming_sessions) ||
        (broker->progressed &&
         (!list_is_empty(&broker->waiting_sessions) || !list_is_empty(&broker->paced_queues))) ||
        (broker->memory_alarm && !memory_is_full(&broker->meter));
    return has_work ? broker->clock.now : clock_next_deadline(&broker->clock);
}
