#include "admin/metrics/metrics.h"

#include "admin/http/router.h"
#include "admin/metrics/exposition.h"
#include "admin/metrics/queue_samples.h"
#include "admin/metrics/shovel_samples.h"
#include "admin/views/node.h"
#include "admin/views/totals.h"
#include "amqp/connection.h"
#include "broker/configuration.h"
#include "broker/vhost.h"
#include "codec/json.h"

#define MESSAGES "rabbitmq_global_messages_"

enum { DATABASE_TIMEOUT_MS = 2000 };

static json_t *protocol(void)
{
    return json_pack("{s:s}", "protocol", "amqp091");
}

static void expose_traffic(FILE *out, const uint64_t *totals)
{
    static const char *const names[TRAFFIC_KIND_COUNT] = {
        [TRAFFIC_PUBLISH] = MESSAGES "received_total",
        [TRAFFIC_PUBLISH_TO_CONFIRM] = MESSAGES "received_confirm_total",
        [TRAFFIC_ROUTE] = MESSAGES "routed_total",
        [TRAFFIC_CONFIRM] = MESSAGES "confirmed_total",
        [TRAFFIC_RETURN_UNROUTABLE] = MESSAGES "unroutable_returned_total",
        [TRAFFIC_DROP_UNROUTABLE] = MESSAGES "unroutable_dropped_total",
        [TRAFFIC_DELIVER] = MESSAGES "delivered_consume_manual_ack_total",
        [TRAFFIC_DELIVER_NO_ACK] = MESSAGES "delivered_consume_auto_ack_total",
        [TRAFFIC_GET] = MESSAGES "delivered_get_manual_ack_total",
        [TRAFFIC_GET_NO_ACK] = MESSAGES "delivered_get_auto_ack_total",
        [TRAFFIC_GET_EMPTY] = MESSAGES "get_empty_total",
        [TRAFFIC_REDELIVER] = MESSAGES "redelivered_total",
        [TRAFFIC_ACK] = MESSAGES "acknowledged_total",
    };
    for (size_t kind = 0; kind < TRAFFIC_KIND_COUNT; kind++)
        expose(out, names[kind], protocol(), (double)totals[kind]);
    expose(out, MESSAGES "delivered_total", protocol(),
           (double)(totals[TRAFFIC_DELIVER] + totals[TRAFFIC_DELIVER_NO_ACK] + totals[TRAFFIC_GET] +
                    totals[TRAFFIC_GET_NO_ACK]));
}

static void expose_identity(FILE *out, const struct call *call, bool is_per_object)
{
    expose(out, "rabbitmq_identity_info",
           json_pack("{s:s, s:s, s:s, s:s}", "rabbitmq_node", node_name(), "rabbitmq_cluster",
                     configuration_cluster_name(call->broker), "rabbitmq_cluster_permanent_id",
                     configuration_cluster_id(call->broker), "rabbitmq_endpoint",
                     is_per_object ? "per-object" : "aggregated"),
           1);
    expose(out, "rabbitmq_build_info",
           json_pack("{s:o, s:s}", "rabbitmq_version",
                     json_from_bytes(bytes_of_text(call->server->settings.product_version)),
                     "pgque_amqp_version", PGQUE_AMQP_VERSION),
           1);
}

static void expose_totals(FILE *out, const struct call *call, const struct totals *totals)
{
    const struct broker *broker = call->broker;
    const struct node *node = call->api->node;
    struct usage usage = node_usage();
    const struct {
        const char *name;
        int64_t value;
    } samples[] = {
        {"rabbitmq_connections", totals->connections},
        {"rabbitmq_connections_opened_total", (int64_t)broker->ever.connections},
        {"rabbitmq_connections_closed_total",
         (int64_t)broker->ever.connections - totals->connections},
        {"rabbitmq_channels", totals->channels},
        {"rabbitmq_channels_opened_total", (int64_t)broker->ever.channels},
        {"rabbitmq_channels_closed_total", (int64_t)broker->ever.channels - totals->channels},
        {"rabbitmq_channel_messages_unconfirmed", totals->unconfirmed},
        {"rabbitmq_consumers", totals->consumers},
        {"rabbitmq_queues", totals->queues},
        {"rabbitmq_queues_declared_total", (int64_t)broker->ever.queue_declarations},
        {"rabbitmq_queues_created_total", (int64_t)broker->ever.queues},
        {"rabbitmq_queues_deleted_total", (int64_t)broker->ever.queues - totals->queues},
        {"rabbitmq_process_resident_memory_bytes", usage.resident_bytes},
        {"rabbitmq_resident_memory_limit_bytes", (int64_t)broker->limits.memory},
        {"rabbitmq_process_open_fds", usage.open_files},
        {"rabbitmq_process_max_fds", usage.most_files},
        {"rabbitmq_alarms_memory_used_watermark", broker->memory_alarm},
        {"rabbitmq_erlang_uptime_seconds", (broker->clock.now - node->started_at) / 1000},
        {"pgque_amqp_message_memory_bytes", (int64_t)broker->meter.used},
        {"pgque_amqp_queues_locked", (int64_t)broker->unread_queues[READS_LOCKED]},
        {"pgque_amqp_queues_unreadable", (int64_t)broker->unread_queues[READS_FAIL]},
        {"pgque_amqp_scheduler_stalled", broker->stalled_schedulers},
        {"pgque_amqp_ticks_blocked", broker->blocked_tickers},
        {"pgque_amqp_vhosts_withheld",
         (int64_t)json_array_size(configuration_list(broker, "withheld"))},
        {"pgque_amqp_messages_lost_total", broker->ever.lost_messages},
        {"pgque_amqp_events_dropped_total", (int64_t)broker->ever.dropped_events},
        {"pgque_amqp_traces_dropped_total", (int64_t)broker->ever.dropped_traces},
        {"pgque_amqp_database_up", node->is_healthy(node->context)},
    };
    for (size_t i = 0; i < COUNT_OF(samples); i++)
        expose(out, samples[i].name, NULL, (double)samples[i].value);
    expose(out, "rabbitmq_global_publishers", protocol(), (double)totals->publishers);
    expose(out, "rabbitmq_global_consumers", protocol(), (double)totals->consumers);
    expose_traffic(out, broker->ever.traffic);
    expose_histogram(out, "pgque_amqp_commit_seconds", &broker->ever.commit_seconds,
                     FIRST_COMMIT_SECONDS);
    expose_histogram(out, "pgque_amqp_commit_messages", &broker->ever.commit_messages, 1);
}

static void expose_turns(FILE *out, const struct turn_times *turns)
{
    expose_histogram(out, "pgque_amqp_loop_turn_seconds", &turns->histogram, FIRST_TURN_SECONDS);
    expose(out, "pgque_amqp_loop_longest_turn_seconds", NULL, turns->longest);
    expose(out, "pgque_amqp_loop_longest_recent_turn_seconds", NULL,
           turn_times_longest_recent(turns));
}

static void expose_queue_sums(FILE *out, const struct totals *totals)
{
    const json_int_t sums[QUEUE_FAMILIES] = {totals->ready, totals->unacked,
                                             totals->ready + totals->unacked + totals->delayed,
                                             totals->consumers, totals->delayed};
    for (size_t i = 0; i < QUEUE_FAMILIES; i++)
        expose(out, queue_family_names[i], NULL, (double)sums[i]);
}

/* `reports` is as for queue_samples_create. */
static void reply(struct call *call, bool is_per_object, struct buffer *reports)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    struct totals totals = totals_count(call);
    expose_identity(out, call, is_per_object);
    expose_totals(out, call, &totals);
    expose_turns(out, call->api->node->turns);
    expose_shovels(out, call, is_per_object);
    if (!is_per_object)
        expose_queue_sums(out, &totals);
    if (reports)
        expose(out, "pgque_amqp_database_answered", NULL, reports->size > 0);
    fclose(out);
    struct buffer start = {(uint8_t *)text, size, size};
    call_reply_produced(call, queue_samples_create(call->broker, &start, is_per_object, reports));
}

void metrics_reply_totals(struct call *call)
{
    call->tags = TAG_MONITORING;
    reply(call, false, NULL);
}

/* Lasts until the database answers, which may be after the call has been answered without it. */
struct scrape {
    struct call *call;
    struct timer timeout;
    bool is_per_object;
};

static void end_scrape(struct scrape *scrape, struct buffer *reports)
{
    if (!scrape->call)
        return;
    timer_cancel(&scrape->call->broker->clock, &scrape->timeout);
    reply(scrape->call, scrape->is_per_object, reports ? reports : &(struct buffer){0});
    scrape->call = NULL;
}

static void on_timeout(struct timer *timer)
{
    end_scrape(CONTAINER_OF(timer, struct scrape, timeout), NULL);
}

static void on_tables(void *context, const struct api_response *response)
{
    end_scrape(context, response->text);
    free(context);
}

static void begin_scrape(struct call *call, bool is_per_object)
{
    struct scrape *scrape = allocate(sizeof *scrape);
    *scrape =
        (struct scrape){.call = call, .timeout.fire = on_timeout, .is_per_object = is_per_object};
    struct clock *clock = &call->broker->clock;
    timer_set(clock, &scrape->timeout, clock->now + DATABASE_TIMEOUT_MS);
    router_serve(call->api,
                 &(struct api_request){.method = EVHTTP_REQ_GET,
                                       .uri = "/api/pgque/queues",
                                       .user_name = call->user_name,
                                       .form = ANSWER_AS_TEXT,
                                       .is_local = true},
                 on_tables, scrape);
}

static void get_metrics(struct call *call)
{
    begin_scrape(call, false);
}

static void get_metrics_per_object(struct call *call)
{
    begin_scrape(call, true);
}

const struct api_route metric_routes[] = {
    {EVHTTP_REQ_GET, "/metrics", TAG_MONITORING, get_metrics},
    {EVHTTP_REQ_GET, "/metrics/per-object", TAG_MONITORING, get_metrics_per_object},
    {0},
};
