#include "cli/migrate/links.h"

#include <curl/curl.h>
#include <strings.h>

#include "base/memory.h"
#include "definitions/shovel_check.h"

static const char *const uri_keys[] = {"uri", "src-uri", "dest-uri"};

static bool is_shovel(const json_t *parameter)
{
    return bytes_are(json_bytes(parameter, "component"), "shovel");
}

static bool is_upstream(const json_t *parameter)
{
    return bytes_are(json_bytes(parameter, "component"), "federation-upstream");
}

static bool is_loopback(const char *host)
{
    return strcasecmp(host, "localhost") == 0 || strcmp(host, "::1") == 0 ||
           bytes_start_with(bytes_of_text(host), BYTES("127.0.0."));
}

/* As seen from that broker. */
static bool names_broker(const struct surveyed_broker *broker, const struct uri *uri)
{
    bool is_dialled_host = strcasecmp(uri->host, broker->amqp.host) == 0 ||
                           strcasecmp(uri->host, broker->api.server.host) == 0;
    if (is_dialled_host && uri->port == broker->amqp.port)
        return true;
    const json_t *listeners = json_object_get(broker->overview, "listeners");
    for (size_t i = 0; i < json_array_size(listeners); i++) {
        const json_t *listener = json_array_get(listeners, i);
        const char *node_host = strchr(json_text_at(listener, "node"), '@');
        if (json_number_at(listener, "port") == uri->port &&
            (is_dialled_host || is_loopback(uri->host) ||
             strcmp(uri->host, json_text_at(listener, "ip_address")) == 0 ||
             (node_host && strcasecmp(uri->host, node_host + 1) == 0)))
            return true;
    }
    return false;
}

enum locality { BY_ADDRESS, BY_ADDRESS_OR_LOCAL };

/* The vhost of the first URI under `key` that leads to the broker, or NULL. The caller frees it. A
 * list has the nodes of one cluster. */
static char *vhost_at(const struct surveyed_broker *broker, const json_t *parameter,
                      const char *key, enum locality locality)
{
    const char *if_absent = is_upstream(parameter) ? json_text_at(parameter, "vhost") : "/";
    json_t *uris = shovel_uris(json_object_get(parameter, "value"), key);
    char *vhost = NULL;
    for (size_t i = 0; !vhost && i < json_array_size(uris); i++) {
        struct uri uri;
        struct problem ignored;
        if (uri_parse(&uri, json_text(json_array_get(uris, i)), &ignored) &&
            (uri_is_local(&uri) ? locality == BY_ADDRESS_OR_LOCAL : names_broker(broker, &uri)))
            vhost = format_text("%s", uri.vhost ? uri.vhost : if_absent);
        uri_free(&uri);
    }
    json_decref(uris);
    return vhost;
}

static bool leads_to_source(const struct survey_of_brokers *survey, const json_t *parameter,
                            const char *key, enum locality locality)
{
    char *vhost = vhost_at(&survey->brokers[FROM], parameter, key, locality);
    bool is_found = vhost != NULL;
    free(vhost);
    return is_found;
}

/* Its pattern is taken to match, which can only hold an import back. NULL if the policy is for no
 * exchange of that vhost. */
static const json_t *settings_for_exchanges(const json_t *policy, struct bytes vhost)
{
    struct bytes subjects = json_bytes(policy, "apply-to");
    bool may_apply = bytes_equal(json_bytes(policy, "vhost"), vhost) &&
                     (bytes_are(subjects, "all") || bytes_are(subjects, "exchanges"));
    return may_apply ? json_object_get(policy, "definition") : NULL;
}

/* A set or a pattern is taken to include it: that only makes its import wait. */
static bool federates_exchanges(const struct survey_of_brokers *survey, const json_t *upstream)
{
    const json_t *policies = items_of(survey->brokers[FROM].definitions, KIND_POLICY);
    for (size_t i = 0; i < json_array_size(policies); i++) {
        const json_t *settings =
            settings_for_exchanges(json_array_get(policies, i), json_bytes(upstream, "vhost"));
        if (json_object_get(settings, "federation-upstream-set") ||
            json_object_get(settings, "federation-upstream-pattern") ||
            bytes_equal(json_bytes(settings, "federation-upstream"), json_bytes(upstream, "name")))
            return true;
    }
    return false;
}

/* The names that the exchange's alternate may have, in a new array. An argument beats a policy. */
static json_t *alternates_of(const json_t *definitions, const char *vhost, const json_t *exchange)
{
    const json_t *exchanges = items_of(definitions, KIND_EXCHANGE);
    for (size_t i = 0; i < json_array_size(exchanges); i++) {
        const json_t *item = json_array_get(exchanges, i);
        json_t *name = json_object_get(json_object_get(item, "arguments"), "alternate-exchange");
        if (name && bytes_are(json_bytes(item, "vhost"), vhost) &&
            json_equal(json_object_get(item, "name"), exchange))
            return json_pack("[O]", name);
    }
    json_t *names = json_array();
    const json_t *policies = items_of(definitions, KIND_POLICY);
    for (size_t i = 0; i < json_array_size(policies); i++) {
        const json_t *settings =
            settings_for_exchanges(json_array_get(policies, i), bytes_of_text(vhost));
        json_t *name = json_object_get(settings, "alternate-exchange");
        if (name)
            json_array_append(names, name);
    }
    return names;
}

/* Whether bindings, of whatever keys, or alternate exchanges lead from the exchange to the shovel's
 * source. `tried` has the exchanges that need no second look. */
static bool routes_to_source(const json_t *definitions, const char *vhost, const json_t *exchange,
                             const json_t *value, json_t *tried)
{
    if (json_equal(json_object_get(value, "src-exchange"), exchange))
        return true;
    if (!json_is_string(exchange) || json_object_get(tried, json_string_value(exchange)))
        return false;
    if (!json_string_length(exchange))
        return json_object_get(value, "src-queue") != NULL;
    json_object_set_new(tried, json_string_value(exchange), json_true());
    const json_t *bindings = items_of(definitions, KIND_BINDING);
    for (size_t i = 0; i < json_array_size(bindings); i++) {
        const json_t *binding = json_array_get(bindings, i);
        const json_t *destination = json_object_get(binding, "destination");
        if (bytes_are(json_bytes(binding, "vhost"), vhost) &&
            json_equal(json_object_get(binding, "source"), exchange) &&
            (bytes_are(json_bytes(binding, "destination_type"), "queue")
                 ? json_equal(json_object_get(value, "src-queue"), destination)
                 : routes_to_source(definitions, vhost, destination, value, tried)))
            return true;
    }
    json_t *alternates = alternates_of(definitions, vhost, exchange);
    bool routes = false;
    for (size_t i = 0; !routes && i < json_array_size(alternates); i++)
        routes = routes_to_source(definitions, vhost, json_array_get(alternates, i), value, tried);
    json_decref(alternates);
    return routes;
}

/* With both ends in `vhost`. A shovel that names no exchange or no key publishes with each
 * message's own. */
static bool may_feed_its_source(const struct survey_of_brokers *survey, const char *vhost,
                                const json_t *value)
{
    const json_t *source = json_object_get(value, "src-queue");
    const json_t *queue = json_object_get(value, "dest-queue");
    const json_t *exchange = json_object_get(value, "dest-exchange");
    const json_t *key = json_object_get(value, "dest-exchange-key");
    if (queue)
        return json_equal(source, queue);
    if (!exchange)
        return true;
    if (!json_string_length(exchange))
        return source && (!key || json_equal(source, key));
    json_t *tried = json_object();
    bool may = routes_to_source(survey->brokers[FROM].definitions, vhost, exchange, value, tried);
    json_decref(tried);
    return may;
}

static bool would_loop_at_target(const struct survey_of_brokers *survey, const json_t *shovel)
{
    char *from = vhost_at(&survey->brokers[FROM], shovel, "src-uri", BY_ADDRESS_OR_LOCAL);
    char *to = vhost_at(&survey->brokers[TO], shovel, "dest-uri", BY_ADDRESS);
    bool would = from && to && strcmp(from, to) == 0 &&
                 may_feed_its_source(survey, from, json_object_get(shovel, "value")) &&
                 !leads_to_source(survey, shovel, "dest-uri", BY_ADDRESS_OR_LOCAL);
    free(from);
    free(to);
    return would;
}

enum link_kind link_kind_of(const struct survey_of_brokers *survey, const json_t *parameter)
{
    if (is_upstream(parameter)) {
        if (leads_to_source(survey, parameter, "uri", BY_ADDRESS_OR_LOCAL))
            return LINK_INSIDE;
        return federates_exchanges(survey, parameter) ? LINK_COPIES : LINK_DEMANDS;
    }
    if (!is_shovel(parameter))
        return LINK_NONE;
    if (leads_to_source(survey, parameter, "src-uri", BY_ADDRESS_OR_LOCAL))
        return would_loop_at_target(survey, parameter) ? LINK_TO_TARGET : LINK_INSIDE;
    return json_object_get(json_object_get(parameter, "value"), "src-exchange") ? LINK_COPIES
                                                                                : LINK_SHARES;
}

json_t *link_for_target(const struct survey_of_brokers *survey, const json_t *parameter)
{
    json_t *copy = json_deep_copy(parameter);
    json_t *value = json_object_get(copy, "value");
    for (size_t i = 0; i < COUNT_OF(uri_keys); i++) {
        char *vhost = vhost_at(&survey->brokers[FROM], parameter, uri_keys[i], BY_ADDRESS);
        if (!vhost)
            continue;
        char *encoded = curl_easy_escape(NULL, vhost, 0);
        json_object_set_new(value, uri_keys[i], json_sprintf("amqp:///%s", encoded));
        curl_free(encoded);
        free(vhost);
    }
    return copy;
}

/* Of the parameter's shovel or exchange links. -1 if one does not run, or none can be seen. */
static int count_running(const struct surveyed_broker *broker, const json_t *parameter)
{
    bool of_shovel = is_shovel(parameter);
    const json_t *list = of_shovel ? broker->shovels : broker->links;
    int count = list ? 0 : -1;
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *item = json_array_get(list, i);
        if (!bytes_equal(json_bytes(item, "vhost"), json_bytes(parameter, "vhost")) ||
            !bytes_equal(json_bytes(item, of_shovel ? "name" : "upstream"),
                         json_bytes(parameter, "name")) ||
            bytes_are(json_bytes(item, "type"), "queue"))
            continue;
        if (!bytes_are(json_bytes(item, of_shovel ? "state" : "status"), "running"))
            return -1;
        count++;
    }
    return count;
}

bool link_runs_on_both(const struct survey_of_brokers *survey, const json_t *parameter)
{
    int there = count_running(&survey->brokers[FROM], parameter);
    return there >= (is_shovel(parameter) ? 1 : 0) &&
           count_running(&survey->brokers[TO], parameter) >= there;
}

/* As RabbitMQ names their connections. */
static bool is_name_of_link(const char *name, const json_t *parameter)
{
    char *start = is_shovel(parameter) ? format_text("Shovel %s", json_text_at(parameter, "name"))
                                       : format_text("Federation link (upstream: %s,",
                                                     json_text_at(parameter, "name"));
    bool is_named = is_shovel(parameter)
                        ? strcmp(name, start) == 0
                        : bytes_start_with(bytes_of_text(name), bytes_of_text(start));
    free(start);
    return is_named;
}

/* Another broker's link may have the same name. A node's address shows only in its connections. */
static bool comes_from_a_node(const struct survey_of_brokers *survey, const json_t *connection)
{
    const char *peer = json_text_at(connection, "peer_host");
    for (size_t i = 0; i < json_array_size(survey->connections); i++)
        if (strcmp(peer, json_text_at(json_array_get(survey->connections, i), "host")) == 0)
            return true;
    return is_loopback(peer);
}

/* As RabbitMQ and pgque-amqp show a link's local end. */
static bool is_in_process(const json_t *connection)
{
    return bytes_start_with(json_bytes(connection, "protocol"), BYTES("Direct")) ||
           bytes_start_with(json_bytes(connection, "peer_host"), BYTES("in-process"));
}

bool connection_is_of_client(const struct survey_of_brokers *survey, const json_t *connection)
{
    const char *name = connection_name_of(connection);
    if (strcmp(name, MIGRATE_CONNECTION_NAME) == 0 || is_in_process(connection))
        return false;
    const json_t *parameters = items_of(survey->brokers[FROM].definitions, KIND_PARAMETER);
    for (size_t i = 0; i < json_array_size(parameters); i++) {
        const json_t *parameter = json_array_get(parameters, i);
        if (!is_name_of_link(name, parameter))
            continue;
        for (size_t j = 0; j < COUNT_OF(uri_keys); j++)
            if (leads_to_source(survey, parameter, uri_keys[j], BY_ADDRESS))
                return !comes_from_a_node(survey, connection);
    }
    return true;
}
