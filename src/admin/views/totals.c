#include "admin/views/totals.h"

#include "amqp/connection.h"
#include "amqp/events.h"
#include "broker/reply_address.h"
#include "broker/session/session.h"
#include "broker/topology/reply_queue.h"
#include "broker/vhost.h"

struct connection *client_connection(struct client *client)
{
    return client->events == &connection_events ? CONTAINER_OF(client, struct connection, client)
                                                : NULL;
}

int64_t queue_ready_bytes(const struct queue *queue)
{
    return queue->type->is_stream ? queue->stream.bounds.bytes : queue->ready.bytes;
}

struct tally queue_contents(const struct queue *queue)
{
    struct tally delayed = queue_delayed(queue);
    return (struct tally){.count = queue_depth(queue) + queue->unacked.count + delayed.count,
                          .bytes = queue_ready_bytes(queue) + queue->unacked.bytes + delayed.bytes};
}

static void add_vhost(struct totals *totals, const struct vhost *vhost)
{
    traffic_read(vhost->traffic, &vhost->broker->clock, &totals->traffic);
    totals->exchanges += (json_int_t)map_count(&vhost->exchanges);
    map_for_each (queue, &vhost->queues, struct queue) {
        if (is_reply_address(queue->target.name))
            continue;
        totals->queues++;
        totals->consumers += (json_int_t)queue->consumer_count;
        totals->ready += queue_depth(queue);
        totals->unacked += queue->unacked.count;
        totals->delayed += queue_delayed(queue).count;
    }
}

struct totals totals_of_vhost(const struct vhost *vhost)
{
    struct totals totals = {0};
    add_vhost(&totals, vhost);
    return totals;
}

static void add_client(struct totals *totals, const struct client *client)
{
    totals->connections++;
    list_for_each (session, &client->sessions, struct session, link) {
        totals->channels++;
        totals->publishers += session->traffic && session->traffic->totals[TRAFFIC_PUBLISH];
        totals->unconfirmed += (json_int_t)session->confirms.in_store;
    }
}

struct totals totals_count(const struct call *call)
{
    struct totals totals = {0};
    map_for_each (vhost, &call->broker->vhosts, struct vhost)
        if (call_may_see(call, vhost->name, TAG_MONITORING))
            add_vhost(&totals, vhost);
    list_for_each (client, &call->broker->clients, struct client, link)
        if (client_connection(client) && call_may_see_client(call, client))
            add_client(&totals, client);
    return totals;
}

json_t *describe_lengths(const struct totals *totals)
{
    return json_pack("{s:I, s:I, s:I}", "messages",
                     totals->ready + totals->unacked + totals->delayed, "messages_ready",
                     totals->ready, "messages_unacknowledged", totals->unacked);
}
