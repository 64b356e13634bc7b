#include "broker/configuration.h"

#include "broker/user.h"
#include "broker/vhost.h"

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
    journal_submit(&broker->journal, change, NULL);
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

json_t *configuration_vhost(const struct broker *broker, struct bytes name)
{
    const json_t *items = configuration_list(broker, "vhosts");
    size_t low = 0;
    for (size_t high = json_array_size(items); low < high;) {
        size_t middle = (low + high) / 2;
        if (bytes_compare(json_bytes(json_array_get(items, middle), "name"), name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    json_t *item = json_array_get(items, low);
    return item && bytes_equal(json_bytes(item, "name"), name) ? item : NULL;
}

static void apply_vhosts(struct broker *broker, const json_t *items)
{
    for (size_t i = 0; i < json_array_size(items); i++) {
        struct bytes name = json_bytes(json_array_get(items, i), "name");
        if (!map_find(&broker->vhosts, name))
            vhost_create(&broker->journal, name);
    }
    map_for_each (vhost, &broker->vhosts, struct vhost) {
        const json_t *item = configuration_vhost(broker, vhost->name);
        if (item) {
            vhost->defaults_to_quorum = bytes_are(json_bytes(item, "default_queue_type"), "quorum");
        } else {
            vhost_expel_clients(vhost, "the vhost is deleted");
            vhost_destroy(vhost);
        }
    }
}

void configuration_apply(struct broker *broker, struct bytes document)
{
    json_t *old = broker->configuration;
    broker->configuration = json_loadb((const char *)document.data, document.size, 0, NULL);
    users_apply(broker);
    apply_vhosts(broker, configuration_list(broker, "vhosts"));
    json_t *policies = configuration_list(broker, "policies");
    if (!json_equal(json_object_get(old, "policies"), policies))
        apply_policies(broker, policies);
    json_decref(old);
}
