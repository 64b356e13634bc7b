#include "admin/api/overview.h"

#include "admin/api/nodes.h"
#include "admin/http/columns.h"
#include "admin/http/listing.h"
#include "admin/views/message_stats.h"
#include "admin/views/node.h"
#include "admin/views/samples.h"
#include "admin/views/totals.h"
#include "amqp/connection.h"
#include "broker/queue/type_table.h"
#include "codec/json.h"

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
    json_object_set_new(overview, "queue_totals", describe_lengths(&totals));
    overview_add_samples(overview, call);
    json_object_set_new(overview, "object_totals",
                        json_pack("{s:I, s:I, s:I, s:I, s:I}", "connections", totals.connections,
                                  "channels", totals.channels, "consumers", totals.consumers,
                                  "exchanges", totals.exchanges, "queues", totals.queues));
    if (call->tags & TAG_MONITORING) {
        json_object_set_new(overview, "churn_rates", churn(call->broker, &totals));
        json_object_set_new(overview, "listeners", listeners(call->api->node));
    }
    call_reply_found(call, overview);
}

static const char *const flags[][2] = {
    {"implicit_default_bindings", "Each queue is bound to the default exchange"},
    {"quorum_queue", "Queues may be declared with the type quorum"},
    {"stream_queue", "Queues may be declared with the type stream"},
    {"virtual_host_metadata", "Vhosts have a description, tags and a default queue type"},
};

static void list_feature_flags(struct call *call)
{
    json_t *list = json_array();
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        json_array_append_new(list,
                              json_pack("{s:s, s:s, s:s, s:s, s:s, s:s}", "name", flags[i][0],
                                        "desc", flags[i][1], "doc_url", "", "state", "enabled",
                                        "stability", "required", "provided_by", "rabbit"));
    call_reply_list(call, list);
}

/* Each of them is enabled already. */
static void enable_feature_flag(struct call *call)
{
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        if (strcmp(call->values[0], flags[i][0]) == 0) {
            call_reply(call, HTTP_NOCONTENT, NULL);
            return;
        }
    }
    call_refuse(call, HTTP_BADREQUEST, "unsupported");
}

const struct api_route overview_routes[] = {
    {EVHTTP_REQ_GET, "/api/overview", TAG_MANAGEMENT, get_overview},
    {EVHTTP_REQ_GET, "/api/feature-flags", TAG_MANAGEMENT, list_feature_flags},
    {EVHTTP_REQ_PUT, "/api/feature-flags/*/enable", TAG_ADMINISTRATOR, enable_feature_flag},
    {0},
};
