#include "admin/api/summary.h"

#include "admin/calls/queue_ages.h"
#include "admin/http/listing.h"
#include "admin/views/message_stats.h"
#include "admin/views/node.h"
#include "admin/views/totals.h"
#include "broker/reply_address.h"
#include "broker/session/client.h"
#include "broker/vhost.h"
#include "codec/json.h"

enum { MOST_RANKED = 20 };

/* Compared by `first`, and then by `second`. */
struct rank {
    int64_t first;
    int64_t second;
};

/* The queues of the highest rank, in order. `count` is of all that were offered. */
struct ranking {
    size_t count;
    struct {
        const struct queue *queue;
        struct rank rank;
    } top[MOST_RANKED];
};

struct summary {
    struct ranking deepest;
    struct ranking oldest;
    struct ranking unconsumed;
};

static bool is_higher(struct rank one, struct rank other)
{
    return one.first != other.first ? one.first > other.first : one.second > other.second;
}

static void offer(struct ranking *ranking, const struct queue *queue, struct rank rank)
{
    size_t place = ranking->count < MOST_RANKED ? ranking->count : MOST_RANKED;
    ranking->count++;
    for (; place > 0 && is_higher(rank, ranking->top[place - 1].rank); place--)
        if (place < MOST_RANKED)
            ranking->top[place] = ranking->top[place - 1];
    if (place < MOST_RANKED) {
        ranking->top[place].queue = queue;
        ranking->top[place].rank = rank;
    }
}

static int64_t recent_growth(const struct queue *queue)
{
    struct traffic_sum sum = {0};
    traffic_read(queue->traffic, &queue->broker->clock, &sum);
    const uint64_t *recent = sum.in_last_period;
    return greater((int64_t)recent[TRAFFIC_PUBLISH] - (int64_t)recent[TRAFFIC_GET] -
                       (int64_t)recent[TRAFFIC_GET_NO_ACK],
                   0);
}

/* A stream keeps what has been read, so nothing in it waits. */
static void add_queue(struct summary *summary, const struct queue *queue)
{
    int64_t messages = queue_contents(queue).count;
    if (messages)
        offer(&summary->deepest, queue, (struct rank){messages, 0});
    if (queue->type->is_stream)
        return;
    double age;
    if (queue_age_seconds(queue, &age))
        offer(&summary->oldest, queue, (struct rank){(int64_t)(age * 1000), 0});
    if (queue_depth(queue) && !queue->consumer_count)
        offer(&summary->unconsumed, queue, (struct rank){recent_growth(queue), queue_depth(queue)});
}

static json_t *describe(const struct queue *queue)
{
    double age;
    return json_pack(
        "{s:o, s:o, s:s, s:b, s:b, s:I, s:I, s:I, s:I, s:o?, s:o}", "vhost",
        json_from_bytes(queue->vhost->name), "name", json_from_bytes(queue->target.name), "type",
        queue->type->name, "durable", queue->durable, "exclusive", queue->owner != NULL,
        "consumers", (json_int_t)queue->consumer_count, "messages",
        (json_int_t)queue_contents(queue).count, "messages_ready", (json_int_t)queue_depth(queue),
        "messages_unacknowledged", (json_int_t)queue->unacked.count, "oldest_ready_age_seconds",
        queue_age_seconds(queue, &age) ? json_real(age) : NULL, "message_stats",
        queue_message_stats(queue));
}

static json_t *describe_ranking(const struct ranking *ranking)
{
    json_t *queues = json_array();
    for (size_t i = 0; i < ranking->count && i < MOST_RANKED; i++)
        json_array_append_new(queues, describe(ranking->top[i].queue));
    return json_pack("{s:I, s:o}", "count", (json_int_t)ranking->count, "queues", queues);
}

static json_int_t count_blocked(const struct call *call)
{
    json_int_t count = 0;
    list_for_each (client, &call->broker->clients, struct client, link)
        count += client->blocked && client_connection(client) && call_may_see_client(call, client);
    return count;
}

static void reply_with_summary(struct call *call)
{
    struct summary summary = {0};
    map_for_each (vhost, &call->broker->vhosts, struct vhost)
        if (call_may_see(call, vhost->name, TAG_ADMINISTRATOR))
            map_for_each (queue, &vhost->queues, struct queue)
                if (!is_reply_address(queue->target.name))
                    add_queue(&summary, queue);
    call_reply_list(call, json_pack("[{s:s, s:o, s:o, s:o, s:I}]", "node", node_name(), "deepest",
                                    describe_ranking(&summary.deepest), "oldest",
                                    describe_ranking(&summary.oldest), "unconsumed",
                                    describe_ranking(&summary.unconsumed), "blocked_connections",
                                    count_blocked(call)));
}

static void list_summaries(struct call *call)
{
    queue_ages_refresh(call, reply_with_summary);
}

const struct api_route summary_routes[] = {
    {EVHTTP_REQ_GET, "/api/pgque/summary", TAG_MANAGEMENT, list_summaries},
    {0},
};
