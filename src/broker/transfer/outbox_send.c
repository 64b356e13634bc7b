#include "broker/transfer/outbox_send.h"

#include "broker/exchange/router.h"
#include "broker/outbox_messages.h"
#include "broker/queue/dead_letter.h"
#include "broker/transfer/dispatch.h"
#include "broker/transfer/own_changes.h"

enum { ENQUEUED_IN_A_TURN = 8192, PACE_RETRY_MS = 2, OUTAGE_RETRY_MS = 100 };

/* What a queue in memory may hold and still get more while memory is short. */
enum { FEW_MESSAGES = 64, FEW_BYTES = 64 << 10 };

struct routed_message {
    struct message *message;
    struct queue **queues; /* holds each */
    size_t count;
};

static struct dispatch dispatch_for(const struct outbox *outbox)
{
    const struct vhost *vhost = outbox->exchange->vhost;
    return (struct dispatch){.journal = vhost->journal, .vhost = vhost};
}

/* Stops well short of the use at which publishers are blocked, but lets an alarm through. */
static bool has_memory_for(const struct queue *queue, const struct message *message)
{
    const struct meter *meter = &queue->broker->meter;
    return !dead_letters_pile_up(queue) &&
           (meter->used < meter->limit / 2 ||
            (queue->ready.count + queue->unacked.count < FEW_MESSAGES &&
             queue->ready.bytes + queue->unacked.bytes + message->body_size < FEW_BYTES));
}

static void hold_for_store(struct outbox *outbox, const struct route *route,
                           struct message *message)
{
    struct routed_message routed = {0};
    for (size_t i = 0; i < route->count; i++) {
        if (!route->queues[i]->is_stored)
            continue;
        if (!routed.queues)
            routed.queues = allocate(route->count * sizeof(struct queue *));
        routed.queues[routed.count++] = queue_retain(route->queues[i]);
    }
    if (!routed.count)
        return;
    routed.message = message_retain(message);
    *RING_PUSH(&outbox->for_store, struct routed_message) = routed;
    outbox->weight += message_footprint(message) + routed.count * sizeof(struct queue *);
}

static void send_to_memory(struct outbox *outbox, struct route *route, struct message *message)
{
    size_t kept = 0;
    for (size_t i = 0; i < route->count; i++) {
        struct queue *queue = route->queues[i];
        if (!queue->is_stored && has_memory_for(queue, message))
            route->queues[kept++] = queue;
        else
            *outbox->dropped += !queue->is_stored;
    }
    route->count = kept;
    struct dispatch dispatch = dispatch_for(outbox);
    dispatch_message(&dispatch, route, message);
}

static void route_some(struct outbox *outbox)
{
    struct broker *broker = outbox->broker;
    struct exchange *exchange = outbox->exchange;
    struct route *route = broker->route;
    for (size_t steps = 0; steps < ENQUEUED_IN_A_TURN && outbox->unrouted.count;) {
        struct message *message = outbox_take(outbox);
        route_message(route, exchange, message);
        steps += route->count ? route->count : 1;
        traffic_add(&exchange->traffic, &broker->clock, TRAFFIC_PUBLISH, 1);
        traffic_add(&exchange->traffic, &broker->clock, TRAFFIC_ROUTE, route->count);
        hold_for_store(outbox, route, message);
        send_to_memory(outbox, route, message);
        message_release(message);
    }
}

static void release_first(struct outbox *outbox)
{
    struct routed_message routed = *RING_AT(&outbox->for_store, 0, struct routed_message);
    RING_POP(&outbox->for_store, struct routed_message);
    outbox->weight -= message_footprint(routed.message) + routed.count * sizeof(struct queue *);
    message_release(routed.message);
    for (size_t i = 0; i < routed.count; i++)
        queue_release(routed.queues[i]);
    free(routed.queues);
}

static enum obstacle send_to_store(struct outbox *outbox)
{
    for (; outbox->for_store.count; release_first(outbox)) {
        struct routed_message *routed = RING_AT(&outbox->for_store, 0, struct routed_message);
        struct route route = {.queues = routed->queues, .count = routed->count};
        struct dispatch dispatch = dispatch_for(outbox);
        enum obstacle obstacle = dispatch_obstacle(&dispatch, &route, routed->message);
        if (obstacle)
            return obstacle;
        if (!own_changes_have_room(dispatch.journal))
            return OBSTACLE_PACE;
        dispatch_message(&dispatch, &route, routed->message);
    }
    return OBSTACLE_NONE;
}

static void on_due(struct timer *timer)
{
    struct outbox *outbox = CONTAINER_OF(timer, struct outbox, timer);
    if (!outbox->exchange)
        return;
    struct clock *clock = &outbox->broker->clock;
    route_some(outbox);
    enum obstacle obstacle = send_to_store(outbox);
    if (outbox->unrouted.count)
        timer_set(clock, timer, clock->now + 1);
    else if (obstacle)
        timer_set(clock, timer,
                  clock->now + (obstacle == OBSTACLE_STORE ? OUTAGE_RETRY_MS : PACE_RETRY_MS));
}

void outbox_init(struct outbox *outbox, struct broker *broker, uint64_t *dropped)
{
    *outbox = (struct outbox){.broker = broker, .timer.fire = on_due};
    outbox->dropped = dropped;
}

void outbox_attach(struct outbox *outbox, struct exchange *exchange)
{
    outbox->exchange = exchange;
    if (outbox->unrouted.count)
        timer_set(&outbox->broker->clock, &outbox->timer, outbox->broker->clock.now);
}

void outbox_detach(struct outbox *outbox)
{
    *outbox->dropped += outbox->for_store.count;
    while (outbox->for_store.count)
        release_first(outbox);
    outbox->exchange = NULL;
}

void outbox_free(struct outbox *outbox)
{
    outbox_detach(outbox);
    *outbox->dropped += outbox->unrouted.count;
    while (outbox->unrouted.count)
        message_release(outbox_take(outbox));
    ring_free(&outbox->unrouted);
    ring_free(&outbox->for_store);
    timer_cancel(&outbox->broker->clock, &outbox->timer);
}
