#include "broker/transfer/ack.h"

#include <inttypes.h>

#include "broker/queue/booking.h"
#include "broker/queue/dead_letter.h"
#include "broker/transfer/change.h"

/* Settled deliveries leave holes in the ring until this many more of them than live ones. */
enum { HOLES_TOLERATED = 64 };

static bool find(const struct session *session, uint64_t tag, size_t *index)
{
    size_t low = 0;
    size_t high = session->deliveries.count;
    if (high && delivery_at(session, 0)->tag == tag)
        high = 0;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (delivery_at(session, middle)->tag < tag)
            low = middle + 1;
        else
            high = middle;
    }
    *index = low;
    if (low == session->deliveries.count)
        return false;
    const struct unacked_delivery *delivery = delivery_at(session, low);
    return delivery->tag == tag && delivery->queue;
}

/* Call before the delivery's queue is scheduled, or that queue always gets a shared prefetch. */
static void free_credit(const struct unacked_delivery *delivery)
{
    if (delivery->consumer)
        consumer_note_settled(delivery->consumer);
}

static void forget(struct session *session, struct unacked_delivery *delivery,
                   enum settlement settlement)
{
    if (settlement == SETTLE_ACK)
        delivery_count_traffic(session, delivery->queue, TRAFFIC_ACK);
    queue_release(delivery->queue);
    delivery->queue = NULL;
    session->unacked--;
}

static void settle(struct session *session, struct unacked_delivery *delivery,
                   enum settlement settlement)
{
    free_credit(delivery);
    delivery_settle_in_queue(delivery, settlement);
    forget(session, delivery, settlement);
}

static void close_holes(struct session *session)
{
    struct ring *ring = &session->deliveries;
    if (session->unacked == 0 && ring->count > HOLES_TOLERATED)
        ring_free(ring);
    while (ring->count && !delivery_at(session, 0)->queue)
        RING_POP(ring, struct unacked_delivery);
    if (ring->count <= 2 * session->unacked + HOLES_TOLERATED)
        return;
    size_t kept = 0;
    for (size_t i = 0; i < ring->count; i++)
        if (delivery_at(session, i)->queue)
            *delivery_at(session, kept++) = *delivery_at(session, i);
    ring->count = kept;
}

static void settle_range(struct session *session, size_t from, size_t to,
                         enum settlement settlement, bool stages)
{
    for (size_t i = from; i < to; i++) {
        struct unacked_delivery *delivery = delivery_at(session, i);
        if (!delivery->queue || delivery->staged)
            continue;
        if (stages) {
            delivery->staged = settlement;
            *RING_PUSH(&session->tx.settled_tags, uint64_t) = delivery->tag;
        } else {
            settle(session, delivery, settlement);
        }
    }
    close_holes(session);
}

struct outcome deliveries_settle(struct session *session, uint64_t tag, bool multiple,
                                 enum settlement settlement)
{
    size_t index;
    if (tag == 0 && multiple)
        settle_range(session, 0, session->deliveries.count, settlement, session->tx.enabled);
    else if (find(session, tag, &index) && !delivery_at(session, index)->staged)
        settle_range(session, multiple ? 0 : index, index + 1, settlement, session->tx.enabled);
    else if (tag && tag <= session->last_booked_tag)
        settle_range(session, multiple ? 0 : index, index, settlement, session->tx.enabled);
    else
        return refuse(REPLY_PRECONDITION_FAILED, "unknown delivery tag %" PRIu64, tag);
    return DONE;
}

/* Returns how many it found. */
static size_t settle_booked(struct session *session, const struct queue *queue)
{
    size_t found = 0;
    for (size_t i = 0; i < session->deliveries.count; i++) {
        struct unacked_delivery *delivery = delivery_at(session, i);
        if (delivery->queue != queue || delivery->staged ||
            !entry_is_booked(queue, delivery->entry))
            continue;
        found++;
        if (delivery->tag > session->last_booked_tag)
            session->last_booked_tag = delivery->tag;
        settle(session, delivery, SETTLE_ACK);
    }
    close_holes(session);
    return found;
}

void deliveries_settle_booked(struct queue *queue, size_t count)
{
    for (struct consumer *consumer = LIST_FIRST_OF(&queue->consumers, struct consumer, in_queue);
         consumer && count;
         consumer = LIST_AFTER(&queue->consumers, consumer, struct consumer, in_queue))
        count -= settle_booked(consumer->session, queue);
    /* The rest went to basic.get, or to consumers that are cancelled. */
    list_for_each (client, &queue->broker->clients, struct client, link) {
        if (count == 0)
            return;
        list_for_each (session, &client->sessions, struct session, link)
            count -= settle_booked(session, queue);
    }
}

void deliveries_requeue_all(struct session *session, enum settlement settlement)
{
    settle_range(session, 0, session->deliveries.count, settlement, false);
}

void deliveries_close(struct session *session)
{
    deliveries_roll_back(session, 0);
    bool is_our_doing = session->broker->stopping || session->client->vhost->is_closing_clients;
    deliveries_requeue_all(session, is_our_doing ? SETTLE_REQUEUE : SETTLE_REQUEUE_BY_CLOSE);
    ring_free(&session->deliveries);
    timer_cancel(&session->broker->clock, &session->ack_timer);
}

static struct unacked_delivery *staged_at(const struct session *session, size_t place)
{
    size_t index;
    find(session, *RING_AT(&session->tx.settled_tags, place, uint64_t), &index);
    return delivery_at(session, index);
}

/* A requeue removes nothing, nor does a stream's ack, and a dead letter moves in a transaction of
 * its own. */
static bool is_removal(const struct unacked_delivery *delivery)
{
    const struct queue *queue = delivery->queue;
    return delivery->entry && !queue->deleted &&
           (delivery->staged == SETTLE_ACK || (delivery->staged == SETTLE_REJECT &&
                                               !queue_keeps_dead_letters(queue, DEATH_REJECTED)));
}

bool deliveries_need_store(const struct session *session)
{
    for (size_t i = 0; i < session->tx.settled_tags.count; i++)
        if (staged_at(session, i)->queue->is_stored && is_removal(staged_at(session, i)))
            return true;
    return false;
}

void deliveries_commit(struct session *session, struct dispatch *dispatch)
{
    for (size_t i = 0; i < session->tx.settled_tags.count; i++) {
        struct unacked_delivery *delivery = staged_at(session, i);
        if (!dispatch->is_atomic || !is_removal(delivery)) {
            settle(session, delivery, delivery->staged);
            continue;
        }
        free_credit(delivery);
        delivery->entry->is_consumed = delivery->staged == SETTLE_ACK;
        entry_move(delivery->queue, delivery->entry, ENTRY_LEAVING);
        dispatch_change(dispatch,
                        change_to_remove(CHANGE_REMOVE, delivery->queue, delivery->entry));
        queue_schedule(delivery->queue);
        forget(session, delivery, delivery->staged);
    }
    ring_free(&session->tx.settled_tags);
    close_holes(session);
}

void deliveries_roll_back(struct session *session, size_t kept)
{
    for (size_t i = kept; i < session->tx.settled_tags.count; i++) {
        struct unacked_delivery *delivery = staged_at(session, i);
        delivery->staged = SETTLE_NONE;
        delivery_watch_timeout(session, delivery);
    }
    session->tx.settled_tags.count = kept;
    if (!kept)
        ring_free(&session->tx.settled_tags);
}
