#include "broker/control/reconfigure.h"

#include "broker/auth/user.h"
#include "broker/queue/type_table.h"
#include "broker/topology/policies.h"
#include "broker/transfer/change.h"

void configuration_edit(struct broker *broker, json_t *edits, struct waiter *waiter)
{
    bool deletes_vhosts =
        json_array_size(json_object_get(json_object_get(edits, "delete"), "vhosts"));
    char *text = json_dumps(edits, JSON_COMPACT);
    struct change *change = change_create(CHANGE_CONFIGURE, NULL, 0);
    change_set_values(change, (struct bytes[]){bytes_of_text(text)}, 1);
    change->waiter = waiter;
    change->subjects[0] = journal_subject(SUBJECT_CONFIGURATION, NO_BYTES, NO_BYTES);
    change->follows_all = deletes_vhosts;
    journal_submit(&broker->journal, change, NULL);
    free(text);
    json_decref(edits);
}

static void add_policy(struct list *policies, const json_t *item)
{
    struct buffer table = {0};
    table_add_json(&table, json_object_get(item, "definition"));
    struct policy_definition definition = {json_bytes(item, "name"), json_bytes(item, "pattern"),
                                           json_bytes(item, "apply-to"), buffer_bytes(&table)};
    struct problem problem;
    if (!policy_add(policies, &definition, &problem))
        log_error("policy '%.*s' applies to nothing: %s", PRINT_BYTES(definition.name),
                  problem.text);
    buffer_free(&table);
}

static void read_policies(const struct vhost *vhost, const char *kind, struct list *policies)
{
    list_init(policies);
    const json_t *items = configuration_list(vhost->broker, kind);
    for (size_t i = configuration_place_of(items, "vhost", vhost->name);
         i < json_array_size(items) &&
         bytes_equal(json_bytes(json_array_get(items, i), "vhost"), vhost->name);
         i++)
        add_policy(policies, json_array_get(items, i));
}

void configuration_apply_to(struct vhost *vhost)
{
    struct list policies;
    struct list operator_policies;
    read_policies(vhost, "policies", &policies);
    read_policies(vhost, "operator_policies", &operator_policies);
    policies_replace(vhost, &policies, &operator_policies);
    vhost->is_traced =
        json_is_true(json_object_get(configuration_vhost(vhost->broker, vhost->name), "tracing"));
    vhost->default_queue_type = queue_type_named(
        json_bytes(configuration_vhost(vhost->broker, vhost->name), "default_queue_type"));
}

/* Closes the connections of users who are gone. */
static void apply_users(struct broker *broker)
{
    users_load(broker);
    list_for_each (client, &broker->clients, struct client, link) {
        if (!client->user)
            continue;
        client->grant = grant_find(client->user, client->vhost->name);
        if (!client->user->is_listed)
            client->events->force_close(client,
                                        refuse(REPLY_CONNECTION_FORCED, "user '%.*s' is deleted",
                                               PRINT_BYTES(client->user->name)));
    }
    users_drop_unlisted(broker);
}

static bool differ_in(const json_t *old, const json_t *new, const char *kind)
{
    return !json_equal(json_object_get(old, kind), json_object_get(new, kind));
}

void configuration_apply(struct broker *broker, struct bytes document)
{
    json_t *old = broker->configuration;
    json_t *new = json_loadb((const char *)document.data, document.size, 0, NULL);
    if (old && json_number_at(new, "version") <= configuration_version(broker)) {
        json_decref(new); /* another connection brought a later one first */
        return;
    }
    broker->configuration = new;
    broker->configuration_version = json_number_at(new, "version");
    apply_users(broker);
    if (differ_in(old, new, "policies") || differ_in(old, new, "operator_policies") ||
        differ_in(old, new, "vhosts"))
        map_for_each (vhost, &broker->vhosts, struct vhost)
            configuration_apply_to(vhost);
    json_decref(old);
}
