#include "broker/delivery.h"

#include <inttypes.h>

/* Settled deliveries leave holes in the ring until this many more of them than live ones. */
enum { HOLES_TOLERATED = 64 };

static struct delivery *delivery_at(const struct session *session, size_t index)
{
    return RING_AT(&session->deliveries, index, struct delivery);
}

static void hand_out(struct session *session, struct queue *queue, struct entry *entry,
                     struct consumer *consumer, bool awaits_ack)
{
    struct handout handout = {
        .consumer = consumer,
        .message = entry->message,
        .tag = ++session->last_delivery_tag,
        .redelivered = entry->deliveries || entry->suspect,
        .remaining = consumer ? 0 : queue_message_count(queue) - 1,
    };
    session->client->events->deliver(session, &handout);
    if (awaits_ack) {
        *RING_PUSH(&session->deliveries, struct delivery) = (struct delivery){
            .tag = handout.tag, .entry = entry, .queue = queue_retain(queue), .consumer = consumer};
        session->unacked++;
    }
    queue_note_delivery(queue, entry, awaits_ack);
}

void delivery_to_consumer(struct consumer *consumer, struct entry *entry)
{
    hand_out(consumer->session, consumer->queue, entry, consumer, !consumer->no_ack);
    consumer_note_delivery(consumer);
}

struct outcome delivery_get(struct session *session, struct queue *queue, bool no_ack, bool *found)
{
    if (session->client->congested)
        return NOT_YET;
    queue_renew_lease(queue);
    struct entry *entry;
    TRY(queue_next(queue, &entry));
    *found = entry != NULL;
    if (entry) {
        hand_out(session, queue, entry, NULL, !no_ack);
        queue_schedule(queue);
    }
    return DONE;
}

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
    const struct delivery *delivery = delivery_at(session, low);
    return delivery->tag == tag && delivery->entry;
}

static void settle(struct session *session, struct delivery *delivery, enum settlement settlement)
{
    if (delivery->consumer)
        consumer_note_settled(delivery->consumer);
    queue_settle(delivery->queue, delivery->entry, settlement);
    queue_release(delivery->queue);
    delivery->entry = NULL;
    session->unacked--;
}

static void close_holes(struct session *session)
{
    struct ring *ring = &session->deliveries;
    while (ring->count && !delivery_at(session, 0)->entry)
        RING_POP(ring, struct delivery);
    if (ring->count <= 2 * session->unacked + HOLES_TOLERATED)
        return;
    size_t kept = 0;
    for (size_t i = 0; i < ring->count; i++)
        if (delivery_at(session, i)->entry)
            *delivery_at(session, kept++) = *delivery_at(session, i);
    ring->count = kept;
}

static void settle_range(struct session *session, size_t from, size_t to,
                         enum settlement settlement)
{
    for (size_t i = from; i < to; i++)
        if (delivery_at(session, i)->entry)
            settle(session, delivery_at(session, i), settlement);
    close_holes(session);
}

struct outcome deliveries_settle(struct session *session, uint64_t tag, bool multiple,
                                 enum settlement settlement)
{
    size_t index;
    if (tag == 0 && multiple)
        settle_range(session, 0, session->deliveries.count, settlement);
    else if (find(session, tag, &index))
        settle_range(session, multiple ? 0 : index, index + 1, settlement);
    else
        return refuse(REPLY_PRECONDITION_FAILED, "unknown delivery tag %" PRIu64, tag);
    return DONE;
}

void deliveries_requeue_all(struct session *session)
{
    settle_range(session, 0, session->deliveries.count, SETTLE_REQUEUE);
}
