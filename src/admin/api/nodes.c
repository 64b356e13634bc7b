#include "admin/api/nodes.h"

#include <strings.h>
#include <unistd.h>

#include "admin/http/columns.h"
#include "admin/http/listing.h"
#include "admin/views/node.h"
#include "amqp/connection.h"
#include "broker/exchange/type_table.h"

#define RABBITMQ_NODE "rabbit@"

/* Those of RabbitMQ whose work this server does. */
static const char *const plugins[] = {"rabbitmq_auth_mechanism_ssl",
                                      "rabbitmq_consistent_hash_exchange",
                                      "rabbitmq_delayed_message_exchange",
                                      "rabbitmq_event_exchange",
                                      "rabbitmq_federation",
                                      "rabbitmq_federation_management",
                                      "rabbitmq_management",
                                      "rabbitmq_prometheus",
                                      "rabbitmq_random_exchange",
                                      "rabbitmq_recent_history_exchange",
                                      "rabbitmq_shovel",
                                      "rabbitmq_shovel_management"};

/* Parts of the memory of RabbitMQ and Erlang. Clients require them, and here they take none. */
static const char *const absent_parts[] = {"allocated_unused",
                                           "atom",
                                           "connection_channels",
                                           "connection_other",
                                           "connection_readers",
                                           "connection_writers",
                                           "metadata_store",
                                           "metadata_store_ets",
                                           "metrics",
                                           "mgmt_db",
                                           "mnesia",
                                           "msg_index",
                                           "other_ets",
                                           "other_proc",
                                           "plugins",
                                           "queue_procs",
                                           "quorum_ets",
                                           "quorum_queue_dlx_procs",
                                           "quorum_queue_procs",
                                           "reserved_unallocated",
                                           "stream_queue_coordinator_procs",
                                           "stream_queue_procs",
                                           "stream_queue_replica_reader_procs"};

json_t *exchange_type_list(void)
{
    json_t *list = json_array();
    for (size_t i = 0; i < exchange_type_count; i++)
        json_array_append_new(
            list, json_pack("{s:s, s:s+, s:b, s:s*}", "name", exchange_types[i]->name,
                            "description", exchange_types[i]->name, " exchange", "enabled", true,
                            "internal_purpose", exchange_types[i]->internal_purpose));
    return list;
}

static void add_resources(json_t *node, const struct call *call)
{
    struct usage usage = node_usage(call->api->node);
    const struct {
        const char *key;
        int64_t value;
    } figures[] = {
        {"uptime", call->broker->clock.now - call->api->node->started_at},
        {"processors", sysconf(_SC_NPROCESSORS_ONLN)},
        {"run_queue", usage.runnable_tasks},
        {"proc_used", usage.threads},
        {"proc_total", usage.most_threads},
        {"mem_used", usage.resident_bytes},
        {"mem_limit", (int64_t)call->broker->limits.memory},
        {"fd_used", usage.open_files},
        {"fd_total", usage.most_files},
        {"sockets_used", (int64_t)call->server->open_connections},
        {"sockets_total", (int64_t)call->server->settings.connections},
        {"disk_free", usage.free_disk_bytes},
        {"disk_free_limit", 0},
    };
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        if (figures[i].value != NOT_MEASURED)
            json_object_set_new(node, figures[i].key, json_integer(figures[i].value));
}

static json_t *describe_node(const struct call *call)
{
    const struct broker *broker = call->broker;
    json_t *version = json_from_bytes(bytes_of_text(call->server->settings.api_version));
    json_t *enabled = json_array();
    for (size_t i = 0; i < COUNT_OF(plugins); i++)
        json_array_append_new(enabled, json_string(plugins[i]));
    json_t *node = json_pack(
        "{s:s, s:s, s:b, s:b, s:[], s:o, s:b, s:b, s:s, s:s, s:o, s:o, s:O, s:[{s:s, s:s, s:o}]}",
        "name", node_name(), "type", "disc", "running", true, "being_drained", broker->stopping,
        "partitions", "os_pid", json_sprintf("%d", getpid()), "mem_alarm", broker->memory_alarm,
        "disk_free_alarm", broker->journal.is_stalled, "rates_mode", "basic",
        "mem_calculation_strategy", "rss", "exchange_types", exchange_type_list(),
        "enabled_plugins", enabled, "rabbitmq_version", version, "applications", "name", "rabbit",
        "description", "pgque-amqp " PGQUE_AMQP_VERSION, "version", version);
    add_resources(node, call);
    return node;
}

/* Whether `name` is `host`, or its part before a dot. A port after `host` does not count. */
static bool names_host(const char *name, const char *host)
{
    size_t length = strlen(name);
    return host && length && strncasecmp(name, host, length) == 0 && strchr(".:", host[length]);
}

/* Checks written for RabbitMQ make up rabbit@HOST from the address that they were given. */
static bool names_this_node(const struct call *call)
{
    const char *name = call->values[0];
    if (strncmp(name, RABBITMQ_NODE, strlen(RABBITMQ_NODE)) != 0)
        return strcmp(name, node_name()) == 0;
    name += strlen(RABBITMQ_NODE);
    return names_host(name, strchr(node_name(), '@') + 1) || names_host(name, call->host) ||
           names_host(name, "localhost");
}

/* In bytes, or with `is_relative` in percent. */
static json_t *describe_memory(const struct call *call, bool is_relative)
{
    struct usage usage = node_usage(call->api->node);
    json_int_t total = greater(usage.resident_bytes, 1);
    json_int_t code = usage.file_bytes;
    json_int_t messages = lesser((int64_t)call->broker->meter.used, total - code);
    if (is_relative) {
        code = code * 100 / total;
        messages = messages * 100 / total;
        total = 100;
    }
    json_t *memory = json_pack("{s:I, s:I, s:I, s:s, s:o}", "binary", messages, "code", code,
                               "other_system", total - code - messages, "strategy", "rss", "total",
                               is_relative ? json_integer(total)
                                           : json_pack("{s:I, s:I, s:I}", "rss", total, "allocated",
                                                       total, "erlang", total));
    for (size_t i = 0; i < COUNT_OF(absent_parts); i++)
        json_object_set_new(memory, absent_parts[i], json_integer(0));
    return json_pack("{s:o}", "memory", memory);
}

static void list_nodes(struct call *call)
{
    call_reply_list(call, json_pack("[o]", describe_node(call)));
}

static void get_node(struct call *call)
{
    json_t *node = names_this_node(call) ? describe_node(call) : NULL;
    if (node && call_query_is_true(call, "memory"))
        json_object_update_new(node, describe_memory(call, false));
    call_reply_found(call, node);
}

static void get_memory(struct call *call)
{
    call_reply_found(call, names_this_node(call) ? describe_memory(call, false) : NULL);
}

static void get_relative_memory(struct call *call)
{
    call_reply_found(call, names_this_node(call) ? describe_memory(call, true) : NULL);
}

static void get_login_counts(struct call *call)
{
    json_int_t accepted = (json_int_t)call->broker->ever.accepted_logins;
    json_int_t refused = (json_int_t)call->broker->ever.refused_logins;
    if (names_this_node(call))
        call_reply(call, HTTP_OK,
                   json_pack("[{s:s, s:I, s:I, s:I}]", "protocol", "amqp091", "auth_attempts",
                             accepted + refused, "auth_attempts_succeeded", accepted,
                             "auth_attempts_failed", refused));
    else
        call_not_found(call);
}

const struct api_route node_routes[] = {
    {EVHTTP_REQ_GET, "/api/nodes", TAG_MONITORING, list_nodes},
    {EVHTTP_REQ_GET, "/api/nodes/*", TAG_MONITORING, get_node},
    {EVHTTP_REQ_GET, "/api/nodes/*/memory", TAG_MONITORING, get_memory},
    {EVHTTP_REQ_GET, "/api/nodes/*/memory/relative", TAG_MONITORING, get_relative_memory},
    {EVHTTP_REQ_GET, "/api/auth/attempts/*", TAG_MONITORING, get_login_counts},
    {0},
};
