#include "admin/metrics/metrics.h"

#include "admin/calls/delayed_counts.h"
#include "admin/calls/queue_ages.h"
#include "admin/http/router.h"
#include "admin/metrics/detailed.h"
#include "admin/metrics/exposition.h"
#include "admin/metrics/queue_samples.h"
#include "admin/metrics/shovel_samples.h"
#include "admin/views/node.h"
#include "admin/views/totals.h"
#include "amqp/connection.h"
#include "broker/configuration.h"
#include "broker/exchange/exchange.h"
#include "broker/queue/age.h"
#include "broker/vhost.h"
#include "codec/json.h"
#include "federation/federation.h"

#define MESSAGES "rabbitmq_global_messages_"

enum { DATABASE_TIMEOUT_MS = 2000 };

static json_t *protocol(void)
{
    return json_pack("{s:s}", "protocol", "amqp091");
}

static void expose_traffic(struct buffer *out, const uint64_t *totals)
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
        if (names[kind])
            expose(out, names[kind], protocol(), (double)totals[kind]);
    expose(out, MESSAGES "delivered_total", protocol(),
           (double)(totals[TRAFFIC_DELIVER] + totals[TRAFFIC_DELIVER_NO_ACK] + totals[TRAFFIC_GET] +
                    totals[TRAFFIC_GET_NO_ACK]));
}

static void expose_identity(struct buffer *out, const struct call *call, const char *endpoint)
{
    expose(out, "rabbitmq_identity_info",
           json_pack("{s:s, s:s, s:s, s:s}", "rabbitmq_node", node_name(), "rabbitmq_cluster",
                     configuration_cluster_name(call->broker), "rabbitmq_cluster_permanent_id",
                     configuration_cluster_id(call->broker), "rabbitmq_endpoint", endpoint),
           1);
    expose(out, "rabbitmq_build_info",
           json_pack("{s:o, s:s}", "rabbitmq_version",
                     json_from_bytes(bytes_of_text(call->server->settings.product_version)),
                     "pgque_amqp_version", PGQUE_AMQP_VERSION),
           1);
}

/* With `is_detailed`, only the families that the query names. */
static void expose_node(struct buffer *out, const struct call *call, const struct totals *totals,
                        bool is_detailed)
{
    static const char churn[] = " connection_churn_metrics ";
    static const char coarse[] = " node_coarse_metrics ";
    static const char limits[] = " node_metrics ";
    static const char logins[] = " auth_attempt_metrics ";
    const struct broker *broker = call->broker;
    struct usage usage = node_usage(call->api->node);
    const struct {
        const char *family;
        const char *name;
        int64_t value;
    } samples[] = {
        {churn, "connections_opened_total", (int64_t)broker->ever.connections},
        {churn, "connections_closed_total",
         (int64_t)broker->ever.connections - totals->connections},
        {churn, "channels_opened_total", (int64_t)broker->ever.channels},
        {churn, "channels_closed_total", (int64_t)broker->ever.channels - totals->channels},
        {churn, "queues_declared_total", (int64_t)broker->ever.queue_declarations},
        {churn, "queues_created_total", (int64_t)broker->ever.queues},
        {churn, "queues_deleted_total", (int64_t)broker->ever.queues - totals->queues},
        {coarse, "process_resident_memory_bytes", usage.resident_bytes},
        {coarse, "process_open_fds", usage.open_files},
        {coarse, "disk_space_available_bytes", usage.free_disk_bytes},
        {limits, "resident_memory_limit_bytes", (int64_t)broker->limits.memory},
        {limits, "process_max_fds", usage.most_files},
        {limits, "erlang_uptime_seconds", (broker->clock.now - call->api->node->started_at) / 1000},
        {logins, "auth_attempts_total",
         (int64_t)(broker->ever.accepted_logins + broker->ever.refused_logins)},
        {logins, "auth_attempts_succeeded_total", (int64_t)broker->ever.accepted_logins},
        {logins, "auth_attempts_failed_total", (int64_t)broker->ever.refused_logins},
    };
    for (size_t i = 0; i < COUNT_OF(samples); i++) {
        if (samples[i].value == NOT_MEASURED ||
            (is_detailed && !detailed_is_asked_for(call, samples[i].family)))
            continue;
        char *name = format_text("rabbitmq_%s%s", is_detailed ? "detailed_" : "", samples[i].name);
        expose(out, name, samples[i].family == logins ? protocol() : NULL,
               (double)samples[i].value);
        free(name);
    }
}

static void expose_totals(struct buffer *out, const struct call *call, const struct totals *totals)
{
    const struct broker *broker = call->broker;
    const struct node *node = call->api->node;
    const struct {
        const char *name;
        int64_t value;
    } samples[] = {
        {"rabbitmq_connections", totals->connections},
        {"rabbitmq_connection_incoming_bytes_total",
         (int64_t)broker->ever.traffic[TRAFFIC_RECEIVED_BYTES]},
        {"rabbitmq_connection_outgoing_bytes_total",
         (int64_t)broker->ever.traffic[TRAFFIC_SENT_BYTES]},
        {"rabbitmq_channels", totals->channels},
        {"rabbitmq_channel_messages_unconfirmed", totals->unconfirmed},
        {"rabbitmq_consumers", totals->consumers},
        {"rabbitmq_queues", totals->queues},
        {"rabbitmq_alarms_memory_used_watermark", broker->memory_alarm},
        {"pgque_amqp_message_memory_bytes", (int64_t)broker->meter.used},
        {"pgque_amqp_queues_locked", (int64_t)broker->unread_queues[READS_LOCKED]},
        {"pgque_amqp_queues_unreadable", (int64_t)broker->unread_queues[READS_FAIL]},
        {"pgque_amqp_scheduler_stalled", broker->stalled_schedulers},
        {"pgque_amqp_ticks_blocked", broker->blocked_tickers},
        {"pgque_amqp_vhosts_withheld",
         (int64_t)json_array_size(configuration_list(broker, "withheld"))},
        {"pgque_amqp_messages_lost_total", broker->ever.lost_messages},
        {"pgque_amqp_duplicates_total", (int64_t)broker->ever.traffic[TRAFFIC_DUPLICATE]},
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

static void expose_turns(struct buffer *out, const struct turn_times *turns)
{
    expose_histogram(out, "pgque_amqp_loop_turn_seconds", &turns->histogram, FIRST_TURN_SECONDS);
    expose(out, "pgque_amqp_loop_longest_turn_seconds", NULL, turns->longest);
    expose(out, "pgque_amqp_loop_longest_recent_turn_seconds", NULL,
           turn_times_longest_recent(turns));
}

static void count_link(void *counts, struct federation_link *link)
{
    ((size_t *)counts)[link->report.status]++;
}

static void expose_federation_links(struct buffer *out, const struct federation *federation)
{
    const char *name = "rabbitmq_federation_links";
    size_t counts[LINK_STATUS_COUNT] = {0};
    federation_visit_links(federation, count_link, counts);
    expose_family(out, name);
    for (size_t i = 0; i < LINK_STATUS_COUNT; i++)
        expose_sample(out, name, json_pack("{s:s}", "status", link_status_names[i]),
                      (double)counts[i]);
}

static void expose_queue_sums(struct buffer *out, const struct totals *totals)
{
    const json_int_t sums[QUEUE_FAMILIES] = {totals->ready, totals->unacked,
                                             totals->ready + totals->unacked + totals->delayed,
                                             totals->consumers, totals->delayed};
    for (size_t i = 0; i < QUEUE_FAMILIES; i++)
        expose(out, queue_family_names[i], NULL, (double)sums[i]);
}

/* It asks no database, so it can be had without a login. */
static void expose_greatest_age(struct buffer *out, const struct broker *broker)
{
    int64_t oldest = broker->clock.now;
    map_for_each (vhost, &broker->vhosts, struct vhost)
        map_for_each (queue, &vhost->queues, struct queue) {
            int64_t at = queue_oldest_ready(queue).at;
            oldest = at < oldest ? at : oldest;
        }
    expose(out, "pgque_amqp_oldest_ready_age_seconds", NULL,
           (double)(broker->clock.now - oldest) / 1000);
}

static void expose_delayed(struct buffer *out, const struct broker *broker)
{
    static const char name[] = "pgque_amqp_exchange_messages_delayed";
    expose_family(out, name);
    map_for_each (vhost, &broker->vhosts, struct vhost)
        map_for_each (exchange, &vhost->exchanges, struct exchange)
            if (exchange->delayed.is_known)
                expose_sample(out, name,
                              json_pack("{s:o, s:o}", "vhost", json_from_bytes(vhost->name),
                                        "exchange", json_from_bytes(exchange->target.name)),
                              (double)exchange->delayed.count);
}

/* `reports` is as for queue_samples_create. */
static void reply(struct call *call, bool is_per_object, struct buffer *reports)
{
    struct buffer *out = &(struct buffer){0};
    struct totals totals = totals_count(call);
    expose_identity(out, call, is_per_object ? "per-object" : "aggregated");
    expose_node(out, call, &totals, false);
    expose_totals(out, call, &totals);
    expose_turns(out, call->api->node->turns);
    expose_shovels(out, call, is_per_object);
    expose_federation_links(out, call->api->federation);
    expose_greatest_age(out, call->broker);
    if (!is_per_object)
        expose_queue_sums(out, &totals);
    if (reports) {
        expose(out, "pgque_amqp_database_answered", NULL, reports->size > 0);
        expose_delayed(out, call->broker);
    }
    call_reply_produced(call, queue_samples_create(call->broker, out, is_per_object, reports));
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

static void reply_with_sums(struct call *call)
{
    begin_scrape(call, false);
}

static void reply_with_objects(struct call *call)
{
    begin_scrape(call, true);
}

static void scrape_sums(struct call *call)
{
    queue_ages_refresh(call, reply_with_sums);
}

static void scrape_objects(struct call *call)
{
    queue_ages_refresh(call, reply_with_objects);
}

static void get_metrics(struct call *call)
{
    delayed_counts_refresh(call, scrape_sums);
}

static void get_metrics_per_object(struct call *call)
{
    delayed_counts_refresh(call, scrape_objects);
}

static void get_detailed_metrics(struct call *call)
{
    struct buffer *out = &(struct buffer){0};
    struct totals totals = totals_count(call);
    expose_identity(out, call, "detailed");
    expose_node(out, call, &totals, true);
    call_reply_produced(call, detailed_create(call, out));
}

const struct api_route metric_routes[] = {
    {EVHTTP_REQ_GET, "/metrics", TAG_MONITORING, get_metrics},
    {EVHTTP_REQ_GET, "/metrics/per-object", TAG_MONITORING, get_metrics_per_object},
    {EVHTTP_REQ_GET, "/metrics/detailed", TAG_MONITORING, get_detailed_metrics},
    {0},
};
