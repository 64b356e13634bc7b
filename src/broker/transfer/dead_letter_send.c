#include "broker/transfer/dead_letter_send.h"

#include "broker/exchange/router.h"
#include "broker/queue/booking.h"
#include "broker/queue/budget.h"
#include "broker/queue/dead_letter.h"
#include "broker/queue/death.h"
#include "broker/queue/delayed_retry.h"
#include "broker/queue/limits.h"
#include "broker/queue/paging.h"
#include "broker/transfer/change.h"
#include "broker/transfer/dispatch.h"
#include "broker/transfer/own_changes.h"

enum { RETRY_MS = 5 };

enum send_result { SEND_DONE, SEND_LATER, SEND_AFTER_COMMIT, SEND_PARKED };

static void route_dead_letter(const struct queue *queue, struct route *route,
                              const struct message *letter)
{
    route_message(route, vhost_find_exchange(queue->vhost, queue->settings.dead_letter_exchange),
                  letter);
    size_t kept = 0;
    for (size_t i = 0; i < route->count; i++)
        if (!death_closes_cycle(letter, route->queues[i]->target.name))
            route->queues[kept++] = route->queues[i];
    route->count = kept;
}

static bool is_taken_by_all(const struct route *route, const struct message *letter)
{
    for (size_t i = 0; i < route->count; i++)
        if (queue_admits(route->queues[i], letter) == REFUSED)
            return false;
    return !route_is_empty(route);
}

static enum send_result send_letter(struct queue *queue, struct entry *entry,
                                    struct message *letter, bool may_store)
{
    struct route *route = queue->broker->route;
    route_dead_letter(queue, route, letter);
    if (!may_store && route_needs_store(route))
        return SEND_AFTER_COMMIT;
    struct dispatch dispatch = {.journal = queue->journal,
                                .vhost = queue->vhost,
                                .is_atomic = queue->is_stored && route_needs_store(route)};
    /* From memory to memory, nothing grows. */
    enum obstacle obstacle = dispatch_obstacle(&dispatch, route, letter);
    if (obstacle && (obstacle != OBSTACLE_MEMORY || queue->is_stored))
        return SEND_LATER;
    if (entry && queue->settings.retries_dead_letters && !is_taken_by_all(route, letter))
        return SEND_PARKED;
    budget_charge(queue, WORK_DEAD_LETTERS, route->count);
    dispatch_message(&dispatch, route, letter);
    if (entry && queue->is_stored && dispatch.last)
        dispatch_change(&dispatch, change_to_remove(CHANGE_REMOVE, queue, entry));
    else
        dead_letter_drop(queue, entry);
    return SEND_DONE;
}

static struct change *change_to_move(struct queue *queue, struct entry *entry)
{
    if (!entry_is_delayed(entry))
        return change_to_remove(CHANGE_MOVE, queue, entry);
    struct change *change = change_to_remove(CHANGE_DELAY_RETRY, queue, entry);
    change->due = delayed_retry_due(entry);
    return change;
}

/* A purge takes the delayed retries too, so none may reach the store behind it. */
static enum send_result move_in_store(struct queue *queue, struct entry *entry)
{
    if (!journal_has_room(queue->journal, NULL, &queue, 1, NULL) ||
        (entry_is_delayed(entry) && queue_is_being_emptied(queue)))
        return SEND_LATER;
    entry_set_message(queue, entry, NULL);
    journal_submit(queue->journal, change_to_move(queue, entry), NULL);
    return SEND_DONE;
}

static enum send_result send_dead_letter(struct queue *queue, struct dead_letter dead,
                                         bool may_store)
{
    struct entry *entry = dead.entry;
    if (entry && entry->state == ENTRY_LEAVING && dead_letter_moves_in_store(queue, entry->death))
        return may_store ? move_in_store(queue, entry) : SEND_AFTER_COMMIT;
    if (!queue->settings.has_dead_letter_exchange || (entry && entry->state == ENTRY_SETTLED)) {
        dead_letter_drop(queue, entry);
        return SEND_DONE;
    }
    if (entry && !entry->message) {
        queue->needs_bodies = true;
        paging_request(queue);
        return SEND_LATER;
    }
    struct message *letter = entry ? death_record(entry->message, queue, entry->death)
                                   : death_record(dead.refused, queue, DEATH_MAXLEN);
    enum send_result result = send_letter(queue, entry, letter, may_store);
    message_release(letter);
    return result;
}

/* A message is either booked or dead, never both. */
static enum send_result send_unless_booked(struct queue *queue, struct dead_letter dead,
                                           bool may_store)
{
    if (!queue->receipts || !dead.entry || dead.entry->state != ENTRY_LEAVING)
        return send_dead_letter(queue, dead, may_store);
    enum departure departure = booking_review_departure(queue, dead.entry);
    if (departure == DEPARTURE_ALLOWED)
        return send_dead_letter(queue, dead, may_store);
    if (departure != DEPARTURE_BOOKED)
        return departure == DEPARTURE_HELD ? SEND_PARKED : SEND_LATER;
    dead_letter_drop(queue, dead.entry);
    return SEND_DONE;
}

static void send_in_order(struct queue *queue, struct ring *from, bool may_store)
{
    struct broker *broker = queue->broker;
    struct dead_letters *letters = &queue->dead_letters;
    while (from->count) {
        struct dead_letter first = *RING_AT(from, 0, struct dead_letter);
        if (!budget_take(queue, WORK_DEAD_LETTERS, first.size))
            return;
        enum send_result result =
            send_unless_booked(queue, first, may_store && own_changes_have_room(queue->journal));
        if (result == SEND_LATER) {
            timer_set_by(&broker->clock, &letters->retry_timer, broker->clock.now + RETRY_MS);
            return;
        }
        if (result == SEND_AFTER_COMMIT) {
            list_enlist(&broker->paced_queues, &letters->paced);
            return;
        }
        dead_letters_take_first(queue, from);
        if (result == SEND_PARKED)
            dead_letter_park(queue, first.entry);
        dead_letter_release(queue, first);
        broker->progressed = true;
        queue_schedule(queue);
    }
}

static void send_waiting(struct queue *queue)
{
    bool may_store = own_changes_have_room_for_queue(queue->journal);
    send_in_order(queue, &queue->dead_letters.delayed, may_store);
    send_in_order(queue, &queue->dead_letters.waiting, may_store);
}

void dead_letters_send(struct queue *queue)
{
    if (queue->dead_letters.waiting_tally.count && !list_is_linked(&queue->dead_letters.paced))
        send_waiting(queue);
}

void dead_letters_resume(struct broker *broker)
{
    struct list due;
    list_take_all(&due, &broker->paced_queues);
    list_for_each (queue, &due, struct queue, dead_letters.paced) {
        if (!own_changes_have_room_for_queue(queue->journal))
            continue;
        list_remove(&queue->dead_letters.paced);
        send_waiting(queue);
    }
    list_insert_all_after(&broker->paced_queues, &due);
}
