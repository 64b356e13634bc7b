#include "broker/configuration.h"

#include "broker/journal.h"
#include "broker/vhost.h"
#include "codec/json.h"

struct bytes json_bytes(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    return bytes_at(json_string_value(value), json_string_length(value));
}

json_t *configuration_list(const struct broker *broker, const char *kind)
{
    return json_object_get(broker->configuration, kind);
}

void configuration_edit(struct broker *broker, json_t *edits, struct waiter *waiter)
{
    char *text = json_dumps(edits, JSON_COMPACT);
    struct change *change = change_create(CHANGE_CONFIGURE, NULL, 0);
    change_set_values(change, (struct bytes[]){bytes_of_text(text)}, 1);
    change->waiter = waiter;
    journal_submit(broker, change, NULL);
    free(text);
    json_decref(edits);
}

static void add_policy(struct vhost *vhost, const json_t *item)
{
    struct buffer table = {0};
    table_add_json(&table, json_object_get(item, "definition"));
    struct policy_definition definition = {json_bytes(item, "name"), json_bytes(item, "pattern"),
                                           json_bytes(item, "apply-to"), buffer_bytes(&table)};
    struct problem problem;
    if (!policy_add(&vhost->next_policies, &definition, &problem))
        log_error("policy '%.*s' applies to nothing: %s", PRINT_BYTES(definition.name),
                  problem.text);
    buffer_free(&table);
}

static void apply_policies(struct broker *broker, const json_t *items)
{
    for (size_t i = 0; i < json_array_size(items); i++) {
        const json_t *item = json_array_get(items, i);
        struct vhost *vhost = MAP_FIND(&broker->vhosts, json_bytes(item, "vhost"), struct vhost);
        if (vhost)
            add_policy(vhost, item);
    }
    map_for_each (vhost, &broker->vhosts, struct vhost)
        policies_replace(vhost, &vhost->next_policies);
}

void configuration_apply(struct broker *broker, struct bytes document)
{
    json_t *old = broker->configuration;
    broker->configuration = json_loadb((const char *)document.data, document.size, 0, NULL);
    json_t *policies = configuration_list(broker, "policies");
    if (!json_equal(json_object_get(old, "policies"), policies))
        apply_policies(broker, policies);
    json_decref(old);
}
