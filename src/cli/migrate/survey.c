#include "cli/migrate/survey.h"

#include <strings.h>

#include "base/memory.h"

#define QUEUE_QUERY                                                                                \
    "?enable_queue_totals=true&columns=vhost,name,type,durable,auto_delete,exclusive,arguments,"   \
    "effective_policy_definition,consumers,messages,messages_ready,messages_unacknowledged"

bool survey_fail_at(struct survey_of_brokers *survey, enum side side)
{
    static const char flag[] = "--url";
    struct problem told = survey->problem;
    const char *found = strstr(told.text, flag);
    if (found)
        problem_set(&survey->problem, "%.*s%s%s", (int)(found - told.text), told.text,
                    side_flag(side), found + strlen(flag));
    return false;
}

static bool read_from(struct survey_of_brokers *survey, enum side side, const char *path,
                      const char *query, json_t **answer)
{
    json_decref(*answer);
    *answer = api_query(&survey->brokers[side].api, API_PATH(path), query);
    return *answer || survey_fail_at(survey, side);
}

static bool read_list(struct survey_of_brokers *survey, const char *path, const char *query,
                      json_t **list)
{
    return read_from(survey, FROM, path, query, list) &&
           (json_is_array(*list) ||
            problem_set(&survey->problem, "/api/%s is no list; check --from", path));
}

static bool read_if_offered(struct survey_of_brokers *survey, enum side side, const char *path,
                            const char *query, json_t **list)
{
    const struct api_client *api = &survey->brokers[side].api;
    return read_from(survey, side, path, query, list) ||
           (api->status >= STATUS_BAD_REQUEST && api->status < STATUS_BAD_REQUEST + 100);
}

bool survey_read_definitions(struct survey_of_brokers *survey, enum side side)
{
    struct surveyed_broker *broker = &survey->brokers[side];
    if (!read_from(survey, side, "definitions", "", &broker->definitions))
        return false;
    json_decref(broker->index);
    broker->index = json_object();
    index_add_all(broker->index, broker->definitions);
    return json_is_array(items_of(broker->definitions, KIND_QUEUE)) ||
           problem_set(&survey->problem, "the answer holds no definitions; check %s",
                       side_flag(side));
}

/* That of the node which answered, if it has one, and with TLS if the API has. */
static const json_t *choose_listener(const struct surveyed_broker *broker)
{
    const json_t *listeners = json_object_get(broker->overview, "listeners");
    const json_t *best = NULL;
    int best_rank = 0;
    for (size_t i = 0; i < json_array_size(listeners); i++) {
        const json_t *listener = json_array_get(listeners, i);
        bool is_secure = bytes_are(json_bytes(listener, "protocol"), "amqp/ssl");
        if (!is_secure && !bytes_are(json_bytes(listener, "protocol"), "amqp"))
            continue;
        int rank = 1 + 2 * (is_secure == (broker->api.tls != NULL)) +
                   bytes_equal(json_bytes(listener, "node"), json_bytes(broker->overview, "node"));
        if (rank > best_rank) {
            best = listener;
            best_rank = rank;
        }
    }
    return best;
}

static bool find_amqp(struct survey_of_brokers *survey, enum side side)
{
    struct surveyed_broker *broker = &survey->brokers[side];
    struct uri *amqp = &broker->amqp;
    const char *given = survey->settings->amqp_urls[side];
    const json_t *listener = choose_listener(broker);
    if (given && !uri_parse(amqp, bytes_of_text(given), &survey->problem))
        return false;
    if (!given && !listener)
        return problem_set(&survey->problem, "%s lists no AMQP port; give %s-amqp",
                           broker->api.server.authority, side_flag(side));
    if (!given) {
        *amqp = uri_empty();
        amqp->is_secure = bytes_are(json_bytes(listener, "protocol"), "amqp/ssl");
        amqp->host = format_text("%s", broker->api.server.host);
        amqp->port = (uint16_t)json_number_at(listener, "port");
    }
    if (!amqp->user) {
        amqp->user = format_text("%s", broker->api.server.user);
        amqp->password = format_text("%s", broker->api.server.password);
    }
    if (amqp->is_secure && !amqp->cacertfile && survey->settings->authority_file)
        amqp->cacertfile = format_text("%s", survey->settings->authority_file);
    return true;
}

static bool read_broker(struct survey_of_brokers *survey, enum side side)
{
    struct surveyed_broker *broker = &survey->brokers[side];
    const char *url = survey->settings->api_urls[side];
    bool is_secure = strncasecmp(url, "https:", strlen("https:")) == 0;
    return api_open(&broker->api, url, is_secure ? survey->settings->authority_file : NULL,
                    &survey->problem) &&
           read_from(survey, side, "overview", "", &broker->overview) &&
           survey_read_definitions(survey, side) && find_amqp(survey, side) &&
           read_if_offered(survey, side, "shovels", "", &broker->shovels) &&
           read_if_offered(survey, side, "federation-links", "", &broker->links);
}

static bool has_node(const json_t *nodes, struct bytes name)
{
    for (size_t i = 0; i < json_array_size(nodes); i++)
        if (bytes_equal(json_bytes(json_array_get(nodes, i), "name"), name))
            return true;
    return false;
}

static bool check_sides(struct survey_of_brokers *survey)
{
    const struct surveyed_broker *to = &survey->brokers[TO];
    if (!api_overview_is_ours(to->overview))
        return problem_set(&survey->problem,
                           "--to is no pgque-amqp; for the way back, use import and bridge");
    return !api_overview_is_ours(survey->brokers[FROM].overview) ||
           !has_node(survey->nodes, json_bytes(to->overview, "node")) ||
           problem_set(&survey->problem, "--from and --to are the same broker; give two");
}

static bool read_queues(struct survey_of_brokers *survey)
{
    if (!read_list(survey, "queues", QUEUE_QUERY, &survey->queues))
        return false;
    survey->queue_index = json_object();
    for (size_t i = 0; i < json_array_size(survey->queues); i++)
        index_add(survey->queue_index, KIND_QUEUE, json_array_get(survey->queues, i));
    return true;
}

static bool take_one(json_t *counts, const char *vhost)
{
    int64_t count = json_number_at(counts, vhost);
    return count && json_object_set_new(counts, vhost, json_integer(count - 1)) == 0;
}

/* RabbitMQ describes a connection only after its first statistics, but lists its address, vhost and
 * user at once in another form, which is the only one if its statistics are off. Those that are not
 * described are added in that form, but for the migration's own.
 */
static bool read_connections(struct survey_of_brokers *survey, json_t *own)
{
    json_t *current = NULL;
    json_t *detailed = NULL;
    bool is_read =
        read_list(survey, "connections", "?disable_stats=true&columns=name,vhost,user", &current) &&
        read_list(survey, "connections",
                  "?columns=name,vhost,user,protocol,host,peer_host,peer_port,client_properties",
                  &detailed);
    survey->connections = json_array();
    json_t *described = json_object();
    for (size_t i = 0; i < json_array_size(detailed); i++) {
        json_t *connection = json_array_get(detailed, i);
        if (!json_object_get(connection, "protocol"))
            continue;
        json_array_append(survey->connections, connection);
        json_object_set_new(described, json_text_at(connection, "name"), json_true());
        if (strcmp(connection_name_of(connection), MIGRATE_CONNECTION_NAME) == 0)
            take_one(own, json_text_at(connection, "vhost"));
    }
    for (size_t i = 0; is_read && i < json_array_size(current); i++) {
        json_t *connection = json_array_get(current, i);
        if (!json_object_get(described, json_text_at(connection, "name")) &&
            !(bytes_are(json_bytes(connection, "user"), survey->brokers[FROM].amqp.user) &&
              take_one(own, json_text_at(connection, "vhost"))))
            json_array_append(survey->connections, connection);
    }
    json_decref(described);
    json_decref(detailed);
    json_decref(current);
    return is_read;
}

bool survey_take(struct survey_of_brokers *survey, const struct migration_settings *settings,
                 json_t *own_connections)
{
    *survey = (struct survey_of_brokers){.settings = settings};
    return read_broker(survey, FROM) && read_broker(survey, TO) &&
           read_list(survey, "nodes", "?columns=name,running", &survey->nodes) &&
           check_sides(survey) && read_connections(survey, own_connections) &&
           read_if_offered(survey, FROM, "consumers", "?columns=queue,channel_details",
                           &survey->consumers) &&
           read_if_offered(survey, FROM, "channels", "?columns=connection_details,message_stats",
                           &survey->channels) &&
           read_list(survey, "exchanges", "?columns=vhost,name,type,messages_delayed",
                     &survey->exchanges) &&
           read_queues(survey);
}

void survey_free(struct survey_of_brokers *survey)
{
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        struct surveyed_broker *broker = &survey->brokers[side];
        api_close(&broker->api);
        uri_free(&broker->amqp);
        json_decref(broker->overview);
        json_decref(broker->definitions);
        json_decref(broker->index);
        json_decref(broker->shovels);
        json_decref(broker->links);
    }
    json_t *lists[] = {survey->nodes,      survey->connections, survey->queues,
                       survey->exchanges,  survey->consumers,   survey->channels,
                       survey->queue_index};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        json_decref(lists[i]);
}
