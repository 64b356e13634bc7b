#include "cli/migrate/remains.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "cli/migrate/links.h"
#include "cli/migrate/selection.h"

void remains_add(json_t *rows, bool waits, const char *what, const json_t *subject,
                 const char *format, ...)
{
    struct problem detail;
    va_list values;
    va_start(values, format);
    vsnprintf(detail.text, sizeof detail.text, format, values);
    va_end(values);
    json_array_append_new(rows,
                          json_pack("{s:s, s:s, s:O*, s:O*, s:o}", "waits", waits ? "yes" : "no",
                                    "what", what, "vhost", json_object_get(subject, "vhost"),
                                    "name", json_object_get(subject, "name"), "detail",
                                    json_from_bytes(bytes_of_text(detail.text))));
}

bool remains_wait(const json_t *rows)
{
    for (size_t i = 0; i < json_array_size(rows); i++)
        if (bytes_are(json_bytes(json_array_get(rows, i), "waits"), "yes"))
            return true;
    return false;
}

static void add_role(json_t *roles, const char *connection, json_t *role)
{
    if (!json_object_get(roles, connection))
        json_object_set_new(roles, connection, json_object());
    json_object_set_new(json_object_get(roles, connection), json_string_value(role), json_true());
    json_decref(role);
}

/* A new object that has, for a connection's name, an object whose keys say what it does. */
static json_t *find_roles(const struct survey_of_brokers *survey)
{
    json_t *roles = json_object();
    for (size_t i = 0; i < json_array_size(survey->channels); i++) {
        const json_t *channel = json_array_get(survey->channels, i);
        if (json_number_at(json_object_get(channel, "message_stats"), "publish"))
            add_role(roles, json_text_at(json_object_get(channel, "connection_details"), "name"),
                     json_string("publisher"));
    }
    for (size_t i = 0; i < json_array_size(survey->consumers); i++) {
        const json_t *consumer = json_array_get(survey->consumers, i);
        add_role(roles,
                 json_text_at(json_object_get(consumer, "channel_details"), "connection_name"),
                 json_sprintf("consumer of %s",
                              json_text_at(json_object_get(consumer, "queue"), "name")));
    }
    return roles;
}

static void add_client(json_t *rows, const json_t *connection, json_t *roles)
{
    struct buffer doings = {0};
    for (void *at = json_object_iter(roles); at; at = json_object_iter_next(roles, at)) {
        buffer_add(&doings, BYTES("; "));
        buffer_add(&doings, bytes_of_text(json_object_iter_key(at)));
    }
    buffer_add_u8(&doings, '\0');
    const json_t *properties = json_object_get(connection, "client_properties");
    const char *name = connection_name_of(connection);
    if (!*name)
        name = json_text_at(properties,
                            json_object_get(properties, "client_id") ? "client_id" : "product");
    const char *protocol = json_text_at(connection, "protocol");
    bool is_served = bytes_start_with(bytes_of_text(protocol), BYTES("AMQP 0-"));
    json_t *subject =
        json_pack("{s:s, s:s}", "vhost", json_text_at(connection, "vhost"), "name", name);
    remains_add(rows, true, "client", subject, "%s:%" PRId64 ", user %s, %s%s%s",
                json_text_at(connection, "peer_host"), json_number_at(connection, "peer_port"),
                json_text_at(connection, "user"), protocol,
                is_served ? "" : ", which the target does not speak", (const char *)doings.data);
    json_decref(subject);
    buffer_free(&doings);
}

static void add_clients(json_t *rows, const struct survey_of_brokers *survey)
{
    json_t *roles = find_roles(survey);
    for (size_t i = 0; i < json_array_size(survey->connections); i++) {
        const json_t *connection = json_array_get(survey->connections, i);
        if (!json_object_get(connection, "protocol"))
            remains_add(rows, true, "client", connection, "user %s; not described yet",
                        json_text_at(connection, "user"));
        else if (connection_is_of_client(survey, connection))
            add_client(rows, connection, json_object_get(roles, json_text_at(connection, "name")));
    }
    json_decref(roles);
}

static void add_listeners(json_t *rows, const struct survey_of_brokers *survey)
{
    const json_t *listeners = json_object_get(survey->brokers[FROM].overview, "listeners");
    for (size_t i = 0; i < json_array_size(listeners); i++) {
        const json_t *listener = json_array_get(listeners, i);
        const char *protocol = json_text_at(listener, "protocol");
        if (strstr(protocol, "mqtt") || strstr(protocol, "stomp") || strstr(protocol, "stream"))
            remains_add(rows, false, "listener", NULL,
                        "%s on port %" PRId64 ", which the target does not speak", protocol,
                        json_number_at(listener, "port"));
    }
}

static void add_copying_link(json_t *rows, const struct survey_of_brokers *survey,
                             const json_t *parameter)
{
    const char *what = json_text_at(parameter, "component");
    if (!index_find(survey->brokers[TO].index, KIND_PARAMETER, parameter))
        remains_add(rows, true, what, parameter,
                    "copies from another broker; keep it until it is imported, which is when the "
                    "clients have left");
    else if (link_runs_on_both(survey, parameter))
        remains_add(rows, false, what, parameter,
                    "runs on both brokers, so its messages come twice; delete it at the source");
    else
        remains_add(rows, true, what, parameter,
                    "copies from another broker; once it runs at the target, delete it at the "
                    "source");
}

static void add_link(json_t *rows, const struct survey_of_brokers *survey, const json_t *parameter)
{
    const char *what = json_text_at(parameter, "component");
    enum link_kind kind = link_kind_of(survey, parameter);
    if (kind == LINK_COPIES)
        add_copying_link(rows, survey, parameter);
    else if (kind == LINK_SHARES)
        remains_add(rows, true, what, parameter,
                    "takes messages from another broker's queue; delete it at the source");
    else if (kind == LINK_TO_TARGET)
        remains_add(rows, false, what, parameter, "leads to the target, and is not imported");
    else if (kind != LINK_NONE)
        remains_add(rows, false, what, parameter, "still runs at the source, and may end with it");
}

static void add_delayed(json_t *rows, const struct survey_of_brokers *survey,
                        const json_t *exchange)
{
    const json_t *count = json_object_get(exchange, "messages_delayed");
    if (json_integer_value(count))
        remains_add(rows, true, "exchange", exchange,
                    "%" PRId64 " delayed, which are moved when they are due",
                    (int64_t)json_integer_value(count));
    else if (bytes_are(json_bytes(exchange, "type"), "x-delayed-message") &&
             (!count || json_array_size(survey->nodes) > 1))
        remains_add(rows, !survey->settings->knows_longest_delay, "exchange", exchange,
                    "not all delayed messages can be seen; --quiet-for must be the longest delay");
}

/* The list of queues leaves out those of a vhost that is starting or changing servers. */
static void add_unlisted_queues(json_t *rows, const struct survey_of_brokers *survey)
{
    const json_t *queues = items_of(survey->brokers[FROM].definitions, KIND_QUEUE);
    for (size_t i = 0; i < json_array_size(queues); i++)
        if (!index_find(survey->queue_index, KIND_QUEUE, json_array_get(queues, i)))
            remains_add(rows, true, "queue", json_array_get(queues, i), "defined, but not listed");
}

void remains_add_surveyed(json_t *rows, const struct survey_of_brokers *survey)
{
    for (size_t i = 0; i < json_array_size(survey->nodes); i++)
        if (json_is_false(json_object_get(json_array_get(survey->nodes, i), "running")))
            remains_add(rows, true, "node", json_array_get(survey->nodes, i),
                        "is down, so what it holds cannot be seen");
    add_clients(rows, survey);
    add_listeners(rows, survey);
    add_unlisted_queues(rows, survey);
    const json_t *parameters = items_of(survey->brokers[FROM].definitions, KIND_PARAMETER);
    for (size_t i = 0; i < json_array_size(parameters); i++)
        add_link(rows, survey, json_array_get(parameters, i));
    for (size_t i = 0; i < json_array_size(survey->brokers[FROM].shovels); i++) {
        const json_t *shovel = json_array_get(survey->brokers[FROM].shovels, i);
        if (bytes_are(json_bytes(shovel, "type"), "static"))
            remains_add(rows, true, "shovel", shovel,
                        "is in the source's configuration file; define it at the target, and "
                        "remove it");
    }
    for (size_t i = 0; i < json_array_size(survey->exchanges); i++)
        add_delayed(rows, survey, json_array_get(survey->exchanges, i));
}

static const char *why_unmoved(const struct survey_of_brokers *survey, const json_t *queue)
{
    if (is_set(queue, "exclusive") ||
        (is_set(queue, "auto_delete") && json_number_at(queue, "consumers")))
        return "it ends with its client";
    if (is_subscription(queue))
        return "the target does not speak its subscriber's protocol: let that empty it, or delete "
               "it";
    if (is_internal_to_link(survey, queue))
        return "let its link or bridge empty it, or delete it";
    if (name_is_reserved(json_bytes(queue, "name")))
        return "no other broker can have its name: empty or delete it";
    return "the target lacks it: declare it there, or delete it";
}

void remains_add_unmoved(json_t *rows, const struct survey_of_brokers *survey, const json_t *queue)
{
    if (!json_is_integer(json_object_get(queue, "messages")))
        remains_add(rows, true, "queue", queue, "not counted yet");
    else if (json_number_at(queue, "messages"))
        remains_add(rows, true, "queue", queue, "%" PRId64 " ready, %" PRId64 " unacked; %s",
                    json_number_at(queue, "messages_ready"),
                    json_number_at(queue, "messages_unacknowledged"), why_unmoved(survey, queue));
    else if (is_subscription(queue))
        remains_add(rows, false, "queue", queue,
                    "empty; the target does not speak its subscriber's protocol");
}
