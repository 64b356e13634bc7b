#include "admin/metrics/object_series.h"

#include "admin/views/totals.h"
#include "amqp/connection.h"
#include "broker/exchange/exchange.h"
#include "broker/queue/queue.h"
#include "broker/queue/type.h"
#include "broker/session/session.h"
#include "codec/json.h"

#define GAUGE(families, name, subject, measure)                                                    \
    {                                                                                              \
        " " families " ", "rabbitmq_" name, OF_##subject, MEASURE_##measure, 0                     \
    }
#define DETAIL(families, name, subject, measure) GAUGE(families, "detailed_" name, subject, measure)
#define COUNTER(family, name, subject, kind)                                                       \
    {                                                                                              \
        " " family " ", "rabbitmq_detailed_" name "_total", OF_##subject, MEASURE_TRAFFIC,         \
            TRAFFIC_##kind                                                                         \
    }

const struct series object_series[] = {
    DETAIL("queue_coarse_metrics", "queue_messages_ready", QUEUES, READY),
    DETAIL("queue_coarse_metrics", "queue_messages_unacked", QUEUES, UNACKED),
    DETAIL("queue_coarse_metrics", "queue_messages", QUEUES, MESSAGES),
    DETAIL("queue_consumer_count queue_metrics", "queue_consumers", QUEUES, CONSUMERS),
    DETAIL("queue_coarse_metrics queue_consumer_count queue_metrics", "queue_info", QUEUES, ONE),
    DETAIL("queue_metrics", "queue_messages_persistent", QUEUES, PERSISTENT),
    DETAIL("queue_metrics", "queue_messages_bytes", QUEUES, BYTES),
    DETAIL("queue_metrics", "queue_messages_ready_bytes", QUEUES, READY_BYTES),
    DETAIL("queue_metrics", "queue_messages_unacked_bytes", QUEUES, UNACKED_BYTES),
    COUNTER("queue_delivery_metrics", "queue_get_ack", QUEUES, GET),
    COUNTER("queue_delivery_metrics", "queue_get", QUEUES, GET_NO_ACK),
    COUNTER("queue_delivery_metrics", "queue_get_empty", QUEUES, GET_EMPTY),
    COUNTER("queue_delivery_metrics", "queue_messages_delivered_ack", QUEUES, DELIVER),
    COUNTER("queue_delivery_metrics", "queue_messages_delivered", QUEUES, DELIVER_NO_ACK),
    COUNTER("queue_delivery_metrics", "queue_messages_redelivered", QUEUES, REDELIVER),
    COUNTER("queue_delivery_metrics", "queue_messages_acked", QUEUES, ACK),
    COUNTER("queue_exchange_metrics", "queue_exchange_messages_published", QUEUES, PUBLISH),
    COUNTER("channel_queue_exchange_metrics", "queue_messages_published", QUEUES, PUBLISH),
    COUNTER("exchange_metrics", "exchange_messages_published", EXCHANGES, PUBLISH),
    DETAIL("channel_metrics", "channel_consumers", CHANNELS, CONSUMERS),
    DETAIL("channel_metrics", "channel_messages_unacked", CHANNELS, UNACKED),
    DETAIL("channel_metrics", "channel_messages_unconfirmed", CHANNELS, UNCONFIRMED),
    DETAIL("channel_metrics", "channel_messages_uncommitted", CHANNELS, UNCOMMITTED),
    DETAIL("channel_metrics", "channel_acks_uncommitted", CHANNELS, UNCOMMITTED_ACKS),
    DETAIL("channel_metrics", "consumer_prefetch", CHANNELS, CONSUMER_PREFETCH),
    DETAIL("channel_metrics", "channel_prefetch", CHANNELS, CHANNEL_PREFETCH),
    COUNTER("channel_exchange_metrics", "channel_messages_published", CHANNELS, PUBLISH),
    COUNTER("channel_exchange_metrics", "channel_messages_confirmed", CHANNELS, CONFIRM),
    COUNTER("channel_exchange_metrics", "channel_messages_unroutable_returned", CHANNELS,
            RETURN_UNROUTABLE),
    COUNTER("channel_exchange_metrics", "channel_messages_unroutable_dropped", CHANNELS,
            DROP_UNROUTABLE),
    COUNTER("channel_queue_metrics", "channel_get_ack", CHANNELS, GET),
    COUNTER("channel_queue_metrics", "channel_get", CHANNELS, GET_NO_ACK),
    COUNTER("channel_queue_metrics", "channel_get_empty", CHANNELS, GET_EMPTY),
    COUNTER("channel_queue_metrics", "channel_messages_delivered_ack", CHANNELS, DELIVER),
    COUNTER("channel_queue_metrics", "channel_messages_delivered", CHANNELS, DELIVER_NO_ACK),
    COUNTER("channel_queue_metrics", "channel_messages_redelivered", CHANNELS, REDELIVER),
    COUNTER("channel_queue_metrics", "channel_messages_acked", CHANNELS, ACK),
    COUNTER("connection_coarse_metrics", "connection_incoming_bytes", CONNECTIONS, RECEIVED_BYTES),
    COUNTER("connection_coarse_metrics", "connection_outgoing_bytes", CONNECTIONS, SENT_BYTES),
    DETAIL("connection_metrics", "connection_channels", CONNECTIONS, CHANNELS),
    GAUGE("vhost_status", "cluster_vhost_status", VHOSTS, ONE),
    GAUGE("exchange_bindings", "cluster_exchange_bindings", EXCHANGES, BINDINGS),
    GAUGE("exchange_names", "cluster_exchange_name", EXCHANGES, ONE),
    {0},
};

static json_t *label_queue(const struct series *series, const struct queue *queue)
{
    json_t *labels = json_pack("{s:o, s:o}", "vhost", json_from_bytes(queue->vhost->name), "queue",
                               json_from_bytes(queue->target.name));
    if (series->measure == MEASURE_ONE)
        json_object_update_new(labels,
                               json_pack("{s:s++, s:s}", "queue_type", "rabbit_", queue->type->name,
                                         "_queue", "membership", "leader"));
    return labels;
}

static json_t *label_exchange(const struct series *series, const struct exchange *exchange)
{
    return json_pack(
        "{s:o, s:o*, s:s*}", "vhost", json_from_bytes(exchange->vhost->name), "exchange",
        series->subject == OF_VHOSTS ? NULL : json_from_bytes(exchange->target.name), "type",
        series->subject == OF_VHOSTS || series->measure == MEASURE_TRAFFIC ? NULL
                                                                           : exchange->type->name);
}

/* RabbitMQ's label for a connection is "channel" too. */
json_t *series_labels(const struct series *series, void *object)
{
    if (series->subject == OF_QUEUES)
        return label_queue(series, object);
    if (series->subject == OF_EXCHANGES || series->subject == OF_VHOSTS)
        return label_exchange(series, object);
    bool is_channel = series->subject == OF_CHANNELS;
    const struct client *client = is_channel ? ((struct session *)object)->client : object;
    char *name = is_channel ? session_name(object) : client_name(client);
    json_t *labels =
        json_pack("{s:s, s:o}", "channel", name, "vhost", json_from_bytes(client->vhost->name));
    free(name);
    return labels;
}

static int64_t total_of(const struct traffic *traffic, enum traffic_kind kind)
{
    return traffic ? (int64_t)traffic->totals[kind] : 0;
}

static int64_t measure_queue(const struct series *series, const struct queue *queue)
{
    struct tally all = queue_contents(queue);
    const int64_t values[] = {
        [MEASURE_TRAFFIC] = total_of(queue->traffic, series->traffic),
        [MEASURE_READY] = queue_depth(queue),
        [MEASURE_UNACKED] = queue->unacked.count,
        [MEASURE_MESSAGES] = all.count,
        [MEASURE_PERSISTENT] = queue->is_stored ? all.count : 0,
        [MEASURE_READY_BYTES] = queue_ready_bytes(queue),
        [MEASURE_UNACKED_BYTES] = queue->unacked.bytes,
        [MEASURE_BYTES] = all.bytes,
        [MEASURE_CONSUMERS] = (int64_t)queue->consumer_count,
    };
    return values[series->measure];
}

static int64_t measure_channel(const struct series *series, const struct session *session)
{
    const int64_t values[] = {
        [MEASURE_TRAFFIC] = total_of(session->traffic, series->traffic),
        [MEASURE_UNACKED] = (int64_t)session->unacked,
        [MEASURE_CONSUMERS] = (int64_t)map_count(&session->consumers),
        [MEASURE_UNCONFIRMED] = (int64_t)session->confirms.in_store,
        [MEASURE_UNCOMMITTED] = (int64_t)session->tx.publishes.count,
        [MEASURE_UNCOMMITTED_ACKS] = (int64_t)session->tx.settled_tags.count,
        [MEASURE_CONSUMER_PREFETCH] = session->consumer_prefetch,
        [MEASURE_CHANNEL_PREFETCH] = session->shared_prefetch,
    };
    return values[series->measure];
}

int64_t series_value(const struct series *series, void *object)
{
    if (series->measure == MEASURE_ONE)
        return 1;
    if (series->subject == OF_QUEUES)
        return measure_queue(series, object);
    if (series->subject == OF_CHANNELS)
        return measure_channel(series, object);
    if (series->subject == OF_CONNECTIONS) {
        const struct connection *connection = client_connection(object);
        return series->measure == MEASURE_CHANNELS ? (int64_t)map_count(&connection->channels)
                                                   : total_of(connection->traffic, series->traffic);
    }
    const struct exchange *exchange = object;
    return series->measure == MEASURE_BINDINGS ? (int64_t)map_count(&exchange->bindings)
                                               : total_of(exchange->traffic, series->traffic);
}
