#include "broker/configuration.h"

json_t *configuration_list(const struct broker *broker, const char *kind)
{
    return json_object_get(broker->configuration, kind);
}

size_t configuration_place_of(const json_t *items, const char *key, struct bytes name)
{
    size_t low = 0;
    for (size_t high = json_array_size(items); low < high;) {
        size_t middle = (low + high) / 2;
        if (bytes_compare(json_bytes(json_array_get(items, middle), key), name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

json_t *configuration_find_named(const json_t *items, struct bytes name)
{
    json_t *item = json_array_get(items, configuration_place_of(items, "name", name));
    return item && bytes_equal(json_bytes(item, "name"), name) ? item : NULL;
}

json_t *configuration_vhost(const struct broker *broker, struct bytes name)
{
    return configuration_find_named(configuration_list(broker, "vhosts"), name);
}

json_t *configuration_placement(const struct broker *broker, struct bytes name)
{
    return configuration_find_named(configuration_list(broker, "placements"), name);
}

json_t *configuration_parameter(const struct broker *broker, struct bytes vhost,
                                const char *component, struct bytes name)
{
    const json_t *items = configuration_list(broker, "parameters");
    for (size_t i = configuration_place_of(items, "vhost", vhost); i < json_array_size(items);
         i++) {
        const json_t *item = json_array_get(items, i);
        if (!bytes_equal(json_bytes(item, "vhost"), vhost))
            break;
        if (bytes_are(json_bytes(item, "component"), component) &&
            bytes_equal(json_bytes(item, "name"), name))
            return json_object_get(item, "value");
    }
    return NULL;
}

static const char *global_text_or_default_name(const struct broker *broker, const char *name)
{
    const json_t *items = configuration_list(broker, "global_parameters");
    const json_t *text =
        json_object_get(configuration_find_named(items, bytes_of_text(name)), "value");
    if (!json_is_string(text))
        text = json_object_get(broker->configuration, "default_cluster_name");
    return text ? json_string_value(text) : SHARED_CLUSTER_NAME;
}

const char *configuration_cluster_name(const struct broker *broker)
{
    return global_text_or_default_name(broker, "cluster_name");
}

const char *configuration_cluster_id(const struct broker *broker)
{
    return global_text_or_default_name(broker, "internal_cluster_id");
}

bool configuration_is_copy(const struct broker *broker)
{
    return !configuration_version(broker) ||
           !json_is_false(json_object_get(broker->configuration, "is_copy"));
}

bool configuration_withholds(const struct broker *broker, struct bytes name)
{
    return configuration_find_named(configuration_list(broker, "withheld"), name) != NULL;
}

json_t *configuration_node(const struct broker *broker, int64_t id)
{
    const json_t *nodes = configuration_list(broker, "nodes");
    for (size_t i = 0; i < json_array_size(nodes); i++)
        if (json_number_at(json_array_get(nodes, i), "id") == id)
            return json_array_get(nodes, i);
    return NULL;
}

int64_t configuration_version(const struct broker *broker)
{
    return broker->configuration_version;
}

void configuration_distrust(struct broker *broker)
{
    broker->configuration_version = 0;
    json_object_del(broker->configuration, "version");
    json_object_del(broker->configuration, "nodes");
}
