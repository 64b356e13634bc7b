#include "broker/session/delivery.h"

#include <inttypes.h>

#include "broker/queue/receipts.h"
#include "broker/session/firehose.h"

static int64_t timeout_of(const struct unacked_delivery *delivery)
{
    const struct consumer *consumer = delivery->consumer;
    return consumer && consumer->timeout >= 0 ? consumer->timeout
                                              : delivery->queue->settings.consumer_timeout;
}

static int64_t deadline_of(const struct unacked_delivery *delivery)
{
    int64_t timeout = delivery->queue ? timeout_of(delivery) : UNLIMITED;
    return timeout > MAX_TTL || delivery->staged ? NEVER : delivery->sent_at + timeout;
}

static void on_ack_overdue(struct timer *timer)
{
    struct session *session = CONTAINER_OF(timer, struct session, ack_timer);
    struct clock *clock = &session->broker->clock;
    for (size_t i = 0; i < session->deliveries.count; i++) {
        const struct unacked_delivery *delivery = delivery_at(session, i);
        if (deadline_of(delivery) > clock->now) {
            timer_set_by(clock, timer, deadline_of(delivery));
            continue;
        }
        session->client->events->fail(
            session, refuse(REPLY_PRECONDITION_FAILED,
                            "delivery acknowledgement on channel %u timed out. Timeout value used: "
                            "%" PRId64 " ms. This timeout value can be configured, see consumers "
                            "doc guide to learn more",
                            session->number, timeout_of(delivery)));
        return;
    }
}

static void check_acks_by(struct session *session, int64_t deadline)
{
    session->ack_timer.fire = on_ack_overdue;
    if (deadline != NEVER)
        timer_set_by(&session->broker->clock, &session->ack_timer, deadline);
}

void delivery_watch_timeout(struct session *session, const struct unacked_delivery *delivery)
{
    check_acks_by(session, deadline_of(delivery));
}

void deliveries_review_timeouts(struct session *session)
{
    if (session->unacked)
        check_acks_by(session, session->broker->clock.now);
}

/* For the delivery that was sent last. */
static void await_ack(struct session *session, struct queue *queue, struct entry *entry,
                      struct consumer *consumer)
{
    struct unacked_delivery *delivery = RING_PUSH(&session->deliveries, struct unacked_delivery);
    *delivery = (struct unacked_delivery){.tag = session->last_delivery_tag,
                                          .entry = entry,
                                          .queue = queue_retain(queue),
                                          .consumer = consumer,
                                          .sent_at = session->broker->clock.now};
    delivery_watch_timeout(session, delivery);
    session->unacked++;
}

static bool reports_delivery_count(const struct queue *queue)
{
    return queue->type->reports_delivery_count || queue->settings.back_off.type != RETRY_DISABLED;
}

void delivery_send(struct session *session, struct queue *queue, struct entry *entry,
                   struct consumer *consumer, bool awaits_ack)
{
    struct delivery sent = {
        .consumer = consumer,
        .message = entry->message,
        .tag = ++session->last_delivery_tag,
        .redelivered = entry->deliveries || entry->suspect,
        .delivery_count = reports_delivery_count(queue) ? entry->deliveries : 0,
        .remaining = consumer ? 0 : queue_message_count(queue) - 1,
        .drops_own_receipt = queue->receipts != NULL,
    };
    char receipt[RECEIPT_SIZE];
    if (queue->settings.gives_receipts) {
        receipt_format(queue->receipts, awaits_ack ? entry->event : (struct event_key){0}, receipt);
        sent.receipt = receipt;
    }
    session->client->events->deliver(session, &sent);
    if (session->client->vhost->is_traced)
        firehose_deliver(session, sent.message, queue, sent.redelivered);
    if (consumer)
        delivery_count_traffic(session, queue,
                               awaits_ack ? TRAFFIC_DELIVER : TRAFFIC_DELIVER_NO_ACK);
    else
        delivery_count_traffic(session, queue, awaits_ack ? TRAFFIC_GET : TRAFFIC_GET_NO_ACK);
    if (sent.redelivered)
        delivery_count_traffic(session, queue, TRAFFIC_REDELIVER);
    if (awaits_ack)
        await_ack(session, queue, entry, consumer);
    queue_note_delivery(queue, entry, awaits_ack);
}

void delivery_to_consumer(struct consumer *consumer, struct entry *entry)
{
    delivery_send(consumer->session, consumer->queue, entry, consumer, !consumer->no_ack);
    consumer_note_delivery(consumer);
}

void delivery_from_stream(struct consumer *consumer, struct message *message, int64_t offset)
{
    struct session *session = consumer->session;
    struct queue *queue = consumer->queue;
    session->client->events->deliver(session,
                                     &(struct delivery){.consumer = consumer,
                                                        .message = message,
                                                        .tag = ++session->last_delivery_tag,
                                                        .has_offset = true,
                                                        .offset = offset});
    if (session->client->vhost->is_traced)
        firehose_deliver(session, message, queue, false);
    delivery_count_traffic(session, queue, TRAFFIC_DELIVER);
    await_ack(session, queue, NULL, consumer);
    queue->stream.unacked++;
    queue->broker->meter.used += STREAM_DELIVERY_FOOTPRINT;
    consumer_note_delivery(consumer);
}

void delivery_settle_in_queue(const struct unacked_delivery *delivery, enum settlement settlement)
{
    struct queue *queue = delivery->queue;
    if (delivery->entry) {
        queue_settle(queue, delivery->entry, settlement);
        return;
    }
    queue->stream.unacked--;
    queue->broker->meter.used -= STREAM_DELIVERY_FOOTPRINT;
}
