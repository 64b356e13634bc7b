#include "cli/migrate/selection.h"

#include "base/memory.h"
#include "bridge/settings.h"
#include "cli/migrate/links.h"

struct selection {
    const struct survey_of_brokers *survey;
    bool is_first;
    bool has_clients;
    json_t *omitted; /* an index of queues and exchanges */
};

bool is_internal_to_link(const struct survey_of_brokers *survey, const json_t *item)
{
    return queue_serves_link_of(item,
                                json_text_at(survey->brokers[FROM].overview, "cluster_name")) ||
           bytes_are(json_bytes(item, "type"), "x-federation-upstream") ||
           bytes_start_with(json_bytes(item, "name"), BYTES(BRIDGE_PREFIX));
}

bool is_subscription(const json_t *queue)
{
    struct bytes name = json_bytes(queue, "name");
    return bytes_start_with(name, BYTES("mqtt-subscription-")) ||
           bytes_start_with(name, BYTES("mqtt-will-")) ||
           bytes_start_with(name, BYTES("stomp-subscription-"));
}

static bool source_has_clients(const struct survey_of_brokers *survey)
{
    for (size_t i = 0; i < json_array_size(survey->connections); i++)
        if (connection_is_of_client(survey, json_array_get(survey->connections, i)))
            return true;
    return false;
}

bool queue_has_setting(const json_t *queue, const char *name)
{
    char *argument = format_text("x-%s", name);
    const json_t *value = json_object_get(json_object_get(queue, "arguments"), argument);
    free(argument);
    if (!value)
        value = json_object_get(json_object_get(queue, "effective_policy_definition"), name);
    return value && !json_is_false(value);
}

/* An auto-delete queue with a consumer ends with that, and its copy would fill for ever. A new one
 * shows no consumer for some seconds, so only messages vouch for it. */
static bool takes_queue(const struct selection *selection, const json_t *queue)
{
    const json_t *counts = index_find(selection->survey->queue_index, KIND_QUEUE, queue);
    if (is_internal_to_link(selection->survey, queue) || is_subscription(queue) ||
        is_set(counts, "exclusive"))
        return false;
    return !is_set(queue, "auto_delete") ||
           (counts && !json_number_at(counts, "consumers") &&
            (selection->is_first || json_number_at(counts, "messages_ready")));
}

static bool takes_binding(const struct selection *selection, const json_t *binding)
{
    json_t *vhost = json_object_get(binding, "vhost");
    json_t *destination = json_object_get(binding, "destination");
    enum kind kind = destination_kind(binding);
    /* RabbitMQ's export is no snapshot, and has bindings of exclusive queues. */
    bool has_destination =
        index_find_named(selection->survey->brokers[FROM].index, kind, vhost, destination) ||
        (kind == KIND_EXCHANGE && name_is_reserved(json_text(destination)));
    return has_destination && !index_find_named(selection->omitted, kind, vhost, destination) &&
           !index_find_named(selection->omitted, KIND_EXCHANGE, vhost,
                             json_object_get(binding, "source"));
}

/* A link that copies would double each message, so it waits until the source's clients have left.
 */
static bool takes_parameter(const struct selection *selection, const json_t *parameter)
{
    enum link_kind kind = link_kind_of(selection->survey, parameter);
    return kind != LINK_TO_TARGET && !(kind == LINK_COPIES && selection->has_clients);
}

/* An upstream names its queue for a link after the cluster. With one name the two brokers would
 * share that queue, and the source would delete it with its link. */
static bool has_upstream_elsewhere(const struct survey_of_brokers *survey)
{
    const json_t *parameters = items_of(survey->brokers[FROM].definitions, KIND_PARAMETER);
    for (size_t i = 0; i < json_array_size(parameters); i++) {
        const json_t *parameter = json_array_get(parameters, i);
        if (!bytes_are(json_bytes(parameter, "component"), "shovel") &&
            link_kind_of(survey, parameter) == LINK_COPIES)
            return true;
    }
    return false;
}

static bool takes_global_parameter(const struct selection *selection, const json_t *parameter)
{
    struct bytes name = json_bytes(parameter, "name");
    if (bytes_are(name, "cluster_name"))
        return !has_upstream_elsewhere(selection->survey);
    return !bytes_are(name, "internal_cluster_id") &&
           !bytes_are(name, "imported_definition_hash_value") &&
           !bytes_start_with(name, BYTES(LEDGER_PREFIX));
}

static bool is_own_login(const struct selection *selection, const json_t *item, const char *key)
{
    const struct surveyed_broker *target = &selection->survey->brokers[TO];
    return bytes_are(json_bytes(item, key), target->api.server.user) ||
           bytes_are(json_bytes(item, key), target->amqp.user);
}

static bool takes(const struct selection *selection, enum kind kind, const json_t *item)
{
    switch (kind) {
    case KIND_USER:
        return !is_own_login(selection, item, "name");
    case KIND_PERMISSION:
    case KIND_TOPIC_PERMISSION:
        return !is_own_login(selection, item, "user");
    case KIND_GLOBAL_PARAMETER:
        return takes_global_parameter(selection, item);
    case KIND_PARAMETER:
        return takes_parameter(selection, item);
    case KIND_EXCHANGE:
        return !is_internal_to_link(selection->survey, item);
    case KIND_QUEUE:
        return takes_queue(selection, item);
    case KIND_BINDING:
        return takes_binding(selection, item);
    default:
        return true;
    }
}

json_t *selection_make(const struct survey_of_brokers *survey, bool is_first)
{
    struct selection selection = {survey, is_first, source_has_clients(survey), json_object()};
    json_t *document = document_create();
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        const json_t *items = items_of(survey->brokers[FROM].definitions, kind);
        for (size_t i = 0; i < json_array_size(items); i++) {
            json_t *item = json_array_get(items, i);
            if (!takes(&selection, kind, item))
                index_add(selection.omitted, kind, item);
            else
                json_array_append_new(items_of(document, kind), kind == KIND_PARAMETER
                                                                    ? link_for_target(survey, item)
                                                                    : json_deep_copy(item));
        }
    }
    json_decref(selection.omitted);
    return document;
}
