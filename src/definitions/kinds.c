#include "definitions/kinds.h"

#include <stdlib.h>

#include "base/memory.h"
#include "broker/exchange/hops.h"

const struct kind_facts kinds[KIND_COUNT] = {
    [KIND_VHOST] = {"vhosts", "vhost", false, true, {"name"}},
    [KIND_USER] = {"users", "user", false, true, {"name"}},
    [KIND_PERMISSION] = {"permissions", "permission", false, true, {"vhost", "user"}},
    [KIND_TOPIC_PERMISSION] =
        {"topic_permissions", "topic permission", false, true, {"vhost", "user", "exchange"}},
    [KIND_GLOBAL_PARAMETER] = {"global_parameters", "global parameter", false, true, {"name"}},
    [KIND_PARAMETER] = {"parameters", "parameter", true, true, {"vhost", "component", "name"}},
    [KIND_EXCHANGE] = {"exchanges", "exchange", true, false, {"vhost", "name"}},
    [KIND_QUEUE] = {"queues", "queue", true, false, {"vhost", "name"}},
    [KIND_BINDING] = {"bindings",
                      "binding",
                      true,
                      false,
                      {"vhost", "source", "destination_type", "destination", "routing_key",
                       "arguments"}},
    [KIND_POLICY] = {"policies", "policy", true, true, {"vhost", "name"}},
};

json_t *items_of(const json_t *document, enum kind kind)
{
    return json_object_get(document, kinds[kind].list);
}

json_t *document_create(void)
{
    json_t *document = json_object();
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        json_object_set_new(document, kinds[kind].list, json_array());
    return document;
}

char *item_identity(enum kind kind, const json_t *item)
{
    json_t *values = json_pack("[i]", kind);
    for (const char *const *key = kinds[kind].keys; *key; key++) {
        json_t *value = json_object_get(item, *key);
        json_array_append(values, value ? value : json_null());
    }
    char *identity = json_dumps(values, JSON_COMPACT | JSON_SORT_KEYS);
    json_decref(values);
    return identity;
}

void index_add(json_t *index, enum kind kind, json_t *item)
{
    char *identity = item_identity(kind, item);
    json_object_set(index, identity, item);
    free(identity);
}

void index_add_all(json_t *index, const json_t *document)
{
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        const json_t *items = items_of(document, kind);
        for (size_t i = 0; i < json_array_size(items); i++)
            index_add(index, kind, json_array_get(items, i));
    }
}

json_t *index_find(const json_t *index, enum kind kind, const json_t *item)
{
    char *identity = item_identity(kind, item);
    json_t *found = json_object_get(index, identity);
    free(identity);
    return found;
}

json_t *index_find_named(const json_t *index, enum kind kind, json_t *vhost, json_t *name)
{
    json_t *keys = json_pack("{s:O?, s:O?}", "vhost", vhost, "name", name);
    json_t *found = index_find(index, kind, keys);
    json_decref(keys);
    return found;
}

enum kind destination_kind(const json_t *binding)
{
    return bytes_are(json_bytes(binding, "destination_type"), "exchange") ? KIND_EXCHANGE
                                                                          : KIND_QUEUE;
}

bool queue_serves_link_of(const json_t *queue, const char *cluster_name)
{
    if (!json_object_get(json_object_get(queue, "arguments"), PURPOSE_ARGUMENT))
        return false;
    char *mark = format_text(" -> %s:", cluster_name);
    char *name = format_text("%.*s:", PRINT_BYTES(json_bytes(queue, "name")));
    bool serves = strstr(name, mark) != NULL;
    free(mark);
    free(name);
    return serves;
}

bool name_is_reserved(struct bytes name)
{
    return bytes_start_with(name, BYTES("amq."));
}
