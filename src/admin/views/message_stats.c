#include "admin/views/message_stats.h"

#include "broker/exchange/exchange.h"
#include "broker/queue/queue.h"

#define KIND(name) (1U << TRAFFIC_##name)

static const struct statistic of_queues[] = {
    STATISTIC("publish", KIND(PUBLISH)),
    STATISTIC("deliver", KIND(DELIVER)),
    STATISTIC("deliver_no_ack", KIND(DELIVER_NO_ACK)),
    STATISTIC("get", KIND(GET)),
    STATISTIC("get_no_ack", KIND(GET_NO_ACK)),
    STATISTIC("deliver_get", KIND(DELIVER) | KIND(DELIVER_NO_ACK) | KIND(GET) | KIND(GET_NO_ACK)),
    STATISTIC("get_empty", KIND(GET_EMPTY)),
    STATISTIC("redeliver", KIND(REDELIVER)),
    STATISTIC("ack", KIND(ACK)),
    {0},
};

static const struct statistic of_exchanges[] = {
    STATISTIC("publish_in", KIND(PUBLISH)),
    STATISTIC("publish_out", KIND(ROUTE)),
    {0},
};

static const struct statistic of_publishers[] = {
    STATISTIC("confirm", KIND(CONFIRM)),
    STATISTIC("return_unroutable", KIND(RETURN_UNROUTABLE)),
    STATISTIC("drop_unroutable", KIND(DROP_UNROUTABLE)),
    {0},
};

static const struct statistic of_deduplication[] = {STATISTIC("dedup", KIND(DUPLICATE)), {0}};

static const struct statistic of_connections[] = {
    STATISTIC("recv_oct", KIND(RECEIVED_BYTES)),
    STATISTIC("send_oct", KIND(SENT_BYTES)),
    {0},
};

const struct statistic *const counter_tables[] = {of_queues,        of_exchanges,   of_publishers,
                                                  of_deduplication, of_connections, NULL};

static json_t *add(json_t *stats, const struct statistic *statistic, const struct traffic_sum *sum)
{
    for (; statistic->name; statistic++) {
        uint64_t total = 0;
        uint64_t recent = 0;
        for (unsigned kind = 0; kind < TRAFFIC_KIND_COUNT; kind++) {
            if (statistic->kinds & 1U << kind) {
                total += sum->totals[kind];
                recent += sum->in_last_period[kind];
            }
        }
        json_object_set_new(stats, statistic->name, json_integer((json_int_t)total));
        json_object_set_new(stats, statistic->details,
                            json_pack("{s:f}", "rate", (double)recent * 1000 / TRAFFIC_PERIOD_MS));
    }
    return stats;
}

/* Under LavinMQ's name. */
static json_t *add_duplicates(json_t *stats, const struct deduplication *settings,
                              const struct traffic_sum *sum)
{
    return deduplicates(settings) ? add(stats, of_deduplication, sum) : stats;
}

json_t *queue_message_stats(const struct queue *queue)
{
    struct traffic_sum sum = {0};
    traffic_read(queue->traffic, &queue->broker->clock, &sum);
    return add_duplicates(add(json_object(), of_queues, &sum), &queue->settings.deduplication,
                          &sum);
}

json_t *exchange_message_stats(const struct exchange *exchange)
{
    struct traffic_sum sum = {0};
    traffic_read(exchange->traffic, &exchange->vhost->broker->clock, &sum);
    return add_duplicates(add(json_object(), of_exchanges, &sum), &exchange->deduplication, &sum);
}

json_t *channel_message_stats(const struct traffic_sum *sum)
{
    return add(add(json_object(), of_queues, sum), of_publishers, sum);
}

json_t *connection_byte_stats(const struct traffic_sum *sum)
{
    return add(json_object(), of_connections, sum);
}
