#include "admin/api/health.h"

#include <strings.h>

#include "admin/http/forwarder.h"
#include "admin/views/node.h"
#include "amqp/connection.h"
#include "broker/vhost.h"

#define CHECKS "/api/health/checks/"
#define NO_TICKS "shared queues cannot deliver: no ticks can be made"
#define NO_DATABASE "the database is unavailable"
#define UNREADABLE "a queue cannot be read; the log names it"

/* Takes over `details`, which may be NULL. */
static void conclude(struct call *call, const char *failure, json_t *details)
{
    json_t *body = json_pack("{s:s, s:s*}", "status", failure ? "failed" : "ok", "reason", failure);
    json_object_update_new(body, details);
    call_reply(call, failure ? HTTP_SERVUNAVAIL : HTTP_OK, body);
}

static const char *service_failure(const struct call *call)
{
    const struct node *node = call->api->node;
    if (call->api->is_starting)
        return STARTING_REASON;
    if (!node->is_healthy(node->context))
        return NO_DATABASE;
    if (call->broker->blocked_tickers)
        return NO_TICKS;
    return call->broker->unread_queues[READS_FAIL] ? UNREADABLE : NULL;
}

void health_check_liveness(struct call *call)
{
    conclude(call, NULL, NULL);
}

void health_check_service(struct call *call)
{
    conclude(call, service_failure(call), NULL);
}

void health_check_alarms(struct call *call)
{
    conclude(call,
             call->broker->memory_alarm ? "publishers are blocked: low on memory"
                                        : service_failure(call),
             NULL);
}

static void check_vhost(struct call *call)
{
    const struct vhost *vhost =
        MAP_FIND(&call->broker->vhosts, bytes_of_text(call->values[0]), struct vhost);
    conclude(call, !vhost || vhost->journal->is_stalled ? NO_DATABASE : NULL, NULL);
}

static void check_connection_limit(struct call *call)
{
    bool is_full = call->server->open_connections >= call->server->settings.connections;
    conclude(call, is_full ? "node connection limit is reached" : NULL, NULL);
}

static void check_readiness(struct call *call)
{
    if (service_failure(call))
        health_check_service(call);
    else
        check_connection_limit(call);
}

static void check_quorum(struct call *call)
{
    conclude(call, NULL, json_pack("{s:s}", "reason", "PostgreSQL keeps the queues"));
}

static void check_port(struct call *call)
{
    const struct node *node = call->api->node;
    int64_t port;
    if (!bytes_to_integer(bytes_of_text(call->values[0]), &port)) {
        call_refuse(call, HTTP_BADREQUEST, "Invalid port");
        return;
    }
    json_t *ports = json_array();
    for (size_t i = 0; i < node->endpoint_count; i++) {
        if (node->endpoints[i].address->port == port) {
            json_decref(ports);
            conclude(call, NULL, json_pack("{s:i}", "port", (int)port));
            return;
        }
        json_array_append_new(ports, json_integer(node->endpoints[i].address->port));
    }
    conclude(call, "No active listener",
             json_pack("{s:I, s:o}", "missing", (json_int_t)port, "ports", ports));
}

static bool is_name_of(const char *name, const char *protocol)
{
    static const char *const aliases[][2] = {
        {"amqp091", "amqp"}, {"amqp0-9-1", "amqp"}, {"amqps", "amqp/ssl"}};
    for (size_t i = 0; i < COUNT_OF(aliases); i++)
        if (strcasecmp(name, aliases[i][0]) == 0)
            name = aliases[i][1];
    return strcasecmp(name, protocol) == 0;
}

static void check_protocols(struct call *call)
{
    const struct node *node = call->api->node;
    json_t *found = json_array();
    json_t *missing = json_array();
    char *rest = call->values[0];
    for (const char *name; (name = strsep(&rest, ","));) {
        bool is_found = false;
        for (size_t i = 0; i < node->endpoint_count; i++)
            is_found |= is_name_of(name, node->endpoints[i].protocol);
        json_array_append_new(is_found ? found : missing, json_string(name));
    }
    if (json_array_size(missing)) {
        json_array_clear(found);
        for (size_t i = 0; i < node->endpoint_count; i++)
            json_array_append_new(found, json_string(node->endpoints[i].protocol));
        conclude(call, "No active listener",
                 json_pack("{s:o, s:o}", "protocols", found, "missing", missing));
    } else {
        json_decref(missing);
        conclude(call, NULL, json_pack("{s:o}", "protocols", found));
    }
}

static void check_certificate(struct call *call)
{
    static const char *const units[] = {"days", "weeks", "months", "years", NULL};
    static const int days[] = {1, 7, 30, 365};
    const struct tls *tls = call->api->node->tls;
    int unit = word_index(bytes_of_text(call->values[1]), units);
    int64_t count;
    if (unit < 0 || !bytes_to_integer(bytes_of_text(call->values[0]), &count) || count < 0 ||
        count > INT32_MAX)
        call_refuse(call, HTTP_BADREQUEST, "give a number of days, weeks, months or years");
    else
        conclude(call,
                 tls && tls_days_left(tls) < count * days[unit] ? "Certificates expiring" : NULL,
                 NULL);
}

static void get_status(struct call *call)
{
    call->api->forwarder->report_status(call);
}

const struct api_route health_routes[] = {
    {EVHTTP_REQ_GET, CHECKS "local-alarms", TAG_MANAGEMENT, health_check_alarms},
    {EVHTTP_REQ_GET, CHECKS "virtual-hosts", TAG_MANAGEMENT, health_check_service},
    {EVHTTP_REQ_GET, CHECKS "is-in-service", TAG_MANAGEMENT, health_check_service},
    {EVHTTP_REQ_GET, CHECKS "ready-to-serve-clients", TAG_MANAGEMENT, check_readiness},
    {EVHTTP_REQ_GET, CHECKS "below-node-connection-limit", TAG_MANAGEMENT, check_connection_limit},
    {EVHTTP_REQ_GET, CHECKS "node-is-quorum-critical", TAG_MANAGEMENT, check_quorum},
    {EVHTTP_REQ_GET, CHECKS "port-listener/*", TAG_MANAGEMENT, check_port},
    {EVHTTP_REQ_GET, CHECKS "protocol-listener/*", TAG_MANAGEMENT, check_protocols},
    {EVHTTP_REQ_GET, CHECKS "certificate-expiration/*/*", TAG_MANAGEMENT, check_certificate},
    {EVHTTP_REQ_GET, "/api/healthchecks/node", TAG_MANAGEMENT, health_check_service},
    {EVHTTP_REQ_GET, "/api/aliveness-test/{vhost}", TAG_MANAGEMENT, check_vhost},
    {EVHTTP_REQ_GET, "/api/pgque/status", TAG_MANAGEMENT, get_status},
    {0},
};
