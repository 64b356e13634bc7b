#include "admin/api/overview.h"

#include <unistd.h>

#include "admin/http/columns.h"
#include "admin/http/listing.h"
#include "admin/views/message_stats.h"
#include "admin/views/node.h"
#include "admin/views/totals.h"
#include "amqp/connection.h"
#include "broker/exchange/type_table.h"
#include "broker/queue/type_table.h"
#include "codec/json.h"

static json_t *exchange_type_list(void)
{
    json_t *list = json_array();
    for (size_t i = 0; i < exchange_type_count; i++)
        json_array_append_new(
            list, json_pack("{s:s, s:s+, s:b, s:s*}", "name", exchange_types[i]->name,
                            "description", exchange_types[i]->name, " exchange", "enabled", true,
                            "internal_purpose", exchange_types[i]->internal_purpose));
    return list;
}

static json_t *listeners(const struct node *node)
{
    json_t *list = json_array();
    for (size_t i = 0; i < node->endpoint_count; i++) {
        const struct endpoint *endpoint = &node->endpoints[i];
        json_array_append_new(
            list, json_pack("{s:s, s:s, s:s, s:i, s:b}", "node", node_name(), "protocol",
                            endpoint->protocol, "ip_address", endpoint->address->host, "port",
                            endpoint->address->port, "tls", endpoint->is_encrypted));
    }
    return list;
}

static json_t *churn(const struct broker *broker, const struct totals *totals)
{
    json_int_t connections = (json_int_t)broker->ever.connections;
    json_int_t channels = (json_int_t)broker->ever.channels;
    json_int_t queues = (json_int_t)broker->ever.queues;
    return json_pack("{s:I, s:I, s:I, s:I, s:I, s:I, s:I}", "connection_created", connections,
                     "connection_closed", connections - totals->connections, "channel_created",
                     channels, "channel_closed", channels - totals->channels, "queue_created",
                     queues, "queue_deleted", queues - totals->queues, "queue_declared",
                     (json_int_t)broker->ever.queue_declarations);
}

static void get_overview(struct call *call)
{
    const char *version = call->server->settings.api_version;
    struct totals totals = totals_count(call);
    json_t *overview = json_pack(
        "{s:o, s:o, s:s, s:s, s:s, s:s, s:s, s:s, s:b, s:b, s:b, s:o, s:o}", "rabbitmq_version",
        json_from_bytes(bytes_of_text(version)), "management_version",
        json_from_bytes(bytes_of_text(version)), "product_name", "pgque-amqp", "product_version",
        PGQUE_AMQP_VERSION, "cluster_name", configuration_cluster_name(call->broker), "node",
        node_name(), "rates_mode", "basic", "default_queue_type", default_queue_type->name,
        "disable_stats", false, "enable_queue_totals", false, "is_op_policy_updating_enabled", true,
        "exchange_types", exchange_type_list(), "message_stats",
        channel_message_stats(&totals.traffic));
    json_object_set_new(overview, "queue_totals",
                        json_pack("{s:I, s:I, s:I}", "messages",
                                  totals.ready + totals.unacked + totals.delayed, "messages_ready",
                                  totals.ready, "messages_unacknowledged", totals.unacked));
    json_object_set_new(overview, "object_totals",
                        json_pack("{s:I, s:I, s:I, s:I, s:I}", "connections", totals.connections,
                                  "channels", totals.channels, "consumers", totals.consumers,
                                  "exchanges", totals.exchanges, "queues", totals.queues));
    if (call->tags & TAG_MONITORING) {
        json_object_set_new(overview, "churn_rates", churn(call->broker, &totals));
        json_object_set_new(overview, "listeners", listeners(call->api->node));
    }
    call_reply(call, HTTP_OK, overview);
}

static json_t *describe_node(const struct call *call)
{
    const struct broker *broker = call->broker;
    struct usage usage = node_usage();
    return json_pack(
        "{s:s, s:s, s:b, s:b, s:[], s:I, s:o, s:i, s:I, s:I, s:b, s:b, s:I, s:I, s:I, s:I, s:s, "
        "s:o}",
        "name", node_name(), "type", "disc", "running", true, "being_drained", broker->stopping,
        "partitions", "uptime", (json_int_t)(broker->clock.now - call->api->node->started_at),
        "os_pid", json_sprintf("%d", getpid()), "processors", (int)sysconf(_SC_NPROCESSORS_ONLN),
        "mem_used", (json_int_t)usage.resident_bytes, "mem_limit",
        (json_int_t)broker->limits.memory, "mem_alarm", broker->memory_alarm, "disk_free_alarm",
        broker->journal.is_stalled, "fd_used", (json_int_t)usage.open_files, "fd_total",
        (json_int_t)usage.most_files, "sockets_used", (json_int_t)call->server->open_connections,
        "sockets_total", (json_int_t)call->server->settings.connections, "rates_mode", "basic",
        "exchange_types", exchange_type_list());
}

static void list_nodes(struct call *call)
{
    call_reply_list(call, json_pack("[o]", describe_node(call)));
}

static void get_node(struct call *call)
{
    call_reply_found(call, strcmp(call->values[0], node_name()) == 0 ? describe_node(call) : NULL);
}

static void list_feature_flags(struct call *call)
{
    static const char *const flags[][2] = {
        {"implicit_default_bindings", "Each queue is bound to the default exchange"},
        {"quorum_queue", "Queues may be declared with the type quorum"},
        {"stream_queue", "Queues may be declared with the type stream"},
        {"virtual_host_metadata", "Vhosts have a description, tags and a default queue type"},
    };
    json_t *list = json_array();
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        json_array_append_new(list,
                              json_pack("{s:s, s:s, s:s, s:s, s:s, s:s}", "name", flags[i][0],
                                        "desc", flags[i][1], "doc_url", "", "state", "enabled",
                                        "stability", "required", "provided_by", "rabbit"));
    call_reply_list(call, list);
}

const struct api_route overview_routes[] = {
    {EVHTTP_REQ_GET, "/api/overview", TAG_MANAGEMENT, get_overview},
    {EVHTTP_REQ_GET, "/api/nodes", TAG_MONITORING, list_nodes},
    {EVHTTP_REQ_GET, "/api/nodes/*", TAG_MONITORING, get_node},
    {EVHTTP_REQ_GET, "/api/feature-flags", TAG_ADMINISTRATOR, list_feature_flags},
    {0},
};
