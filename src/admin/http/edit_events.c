#include "admin/http/edit_events.h"

#include "broker/limit.h"
#include "definitions/components.h"
#include "definitions/kinds.h"

#define KEYS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Adds an event whose headers are those members of `item`, and lends them to the caller. */
static json_t *add(json_t *events, const char *key, const json_t *item, const char *const *members)
{
    json_t *headers = json_object();
    for (; *members; members++)
        json_object_set(headers, *members, json_object_get(item, *members));
    json_array_append_new(events, json_pack("[s, o]", key, headers));
    return headers;
}

static bool changes(const json_t *item, const json_t *old, const char *key)
{
    return json_object_get(item, key) &&
           !json_equal(json_object_get(item, key), json_object_get(old, key));
}

static void put_vhost(json_t *events, const json_t *vhost, const json_t *old)
{
    const char *const *members = KEYS("name", "description", "tags", "default_queue_type",
                                      "tracing", "protected_from_deletion");
    bool is_changed = false;
    for (const char *const *member = members; *member; member++)
        is_changed |= changes(vhost, old, *member);
    json_t *whole = json_pack("{s:b, s:b}", "tracing", false, "protected_from_deletion", false);
    json_object_update(whole, (json_t *)old);
    json_object_update(whole, (json_t *)vhost);
    if (is_changed)
        add(events, old ? "vhost.updated" : "vhost.created", whole, members);
    json_decref(whole);
}

static void put_user(json_t *events, const json_t *user, const json_t *old)
{
    if (!old)
        add(events, "user.created", user, KEYS("name"));
    else if (changes(user, old, "password_hash"))
        add(events,
            json_bytes(user, "password_hash").size ? "user.password.changed"
                                                   : "user.password.cleared",
            user, KEYS("name"));
    if (old ? changes(user, old, "tags") : json_array_size(json_object_get(user, "tags")) > 0)
        add(events, "user.tags.set", user, KEYS("name", "tags"));
}

/* Nothing says what a global parameter holds, so one that looks as if it might is not shown. */
static bool may_hold_secret(const json_t *value)
{
    char *text = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY);
    bool may = false;
    for (const char *const *sign = KEYS("://", "pass", "pwd", "secret", "token", "key", "cred");
         text && *sign; sign++)
        may |= strcasestr(text, *sign) != NULL;
    free(text);
    return may;
}

static json_t *add_global(json_t *events, const char *key, const json_t *parameter)
{
    json_t *headers = add(events, key, parameter, KEYS("name"));
    json_object_set_new(headers, "component", json_string("global"));
    return headers;
}

static void put_global(json_t *events, const json_t *parameter)
{
    json_t *value = json_object_get(parameter, "value");
    json_t *headers = add_global(events, "parameter.set", parameter);
    if (!may_hold_secret(value))
        json_object_set(headers, "value", value);
}

/* The event that RabbitMQ has besides parameter.set or parameter.cleared, or NULL. */
static const char *own_key_of(const json_t *parameter, bool is_set)
{
    struct bytes component = json_bytes(parameter, "component");
    if (bytes_are(component, "operator_policy"))
        return is_set ? "policy.set" : "operator.policy.cleared";
    if (bytes_are(component, VHOST_LIMITS_COMPONENT))
        return is_set ? "vhost.limits.set" : "vhost.limits.cleared";
    return NULL;
}

static void put_parameter(json_t *events, const json_t *parameter)
{
    const struct component *component = component_named(json_bytes(parameter, "component"));
    json_t *value = json_object_get(parameter, "value");
    json_t *headers = add(events, "parameter.set", parameter, KEYS("vhost", "component", "name"));
    if (component)
        json_object_set_new(headers, "value",
                            component->without_secrets ? component->without_secrets(value)
                                                       : json_incref(value));
    if (own_key_of(parameter, true))
        json_object_update(
            add(events, own_key_of(parameter, true), parameter, KEYS("vhost", "name")), value);
}

static void put_item(json_t *events, enum kind kind, const json_t *item, const json_t *old)
{
    if (kind == KIND_VHOST)
        put_vhost(events, item, old);
    else if (kind == KIND_USER)
        put_user(events, item, old);
    else if (kind == KIND_PERMISSION)
        add(events, "permission.created", item,
            KEYS("vhost", "user", "configure", "write", "read"));
    else if (kind == KIND_TOPIC_PERMISSION)
        add(events, "topic.permission.created", item,
            KEYS("vhost", "user", "exchange", "write", "read"));
    else if (kind == KIND_GLOBAL_PARAMETER)
        put_global(events, item);
    else if (kind == KIND_PARAMETER)
        put_parameter(events, item);
    else if (kind == KIND_POLICY)
        add(events, "policy.set", item,
            KEYS("vhost", "name", "pattern", "apply-to", "priority", "definition"));
}

static void delete_item(json_t *events, enum kind kind, const json_t *item)
{
    static const char *const keys[KIND_COUNT] = {
        [KIND_VHOST] = "vhost.deleted",
        [KIND_USER] = "user.deleted",
        [KIND_PERMISSION] = "permission.deleted",
        [KIND_TOPIC_PERMISSION] = "topic.permission.deleted",
        [KIND_PARAMETER] = "parameter.cleared",
        [KIND_POLICY] = "policy.cleared",
    };
    if (kind == KIND_GLOBAL_PARAMETER)
        add_global(events, "parameter.cleared", item);
    else if (keys[kind])
        add(events, keys[kind], item, kinds[kind].keys);
    if (own_key_of(item, false))
        add(events, own_key_of(item, false), item, KEYS("vhost", "name"));
}

/* Whether the item is among those, or goes with a vhost or a user that is. */
static bool is_deleted(const json_t *deleted, enum kind kind, const json_t *item)
{
    return index_find(deleted, kind, item) ||
           index_find_named(deleted, KIND_VHOST, NULL, json_object_get(item, "vhost")) ||
           index_find_named(deleted, KIND_USER, NULL, json_object_get(item, "user"));
}

/* What belongs to a vhost or a user goes before it. */
static void add_deletions(json_t *events, const json_t *configuration, const json_t *gone)
{
    json_t *deleted = json_object();
    index_add_all(deleted, gone);
    for (enum kind kind = KIND_COUNT; json_object_size(deleted) && kind-- > 0;) {
        const json_t *items = items_of(configuration, kind);
        for (size_t i = 0; i < json_array_size(items); i++)
            if (is_deleted(deleted, kind, json_array_get(items, i)))
                delete_item(events, kind, json_array_get(items, i));
    }
    json_decref(deleted);
}

static void add_puts(json_t *events, const struct broker *broker, const json_t *put)
{
    const json_t *users = configuration_list(broker, "users");
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        for (size_t i = 0; i < json_array_size(items_of(put, kind)); i++) {
            const json_t *item = json_array_get(items_of(put, kind), i);
            struct bytes name = json_bytes(item, "name");
            const json_t *old = kind == KIND_USER ? configuration_find_named(users, name)
                                                  : configuration_vhost(broker, name);
            put_item(events, kind, item, old);
        }
    }
}

/* Single limits, which are lists of their own in an edit. */
static void add_limits(json_t *events, const json_t *limits, const char *key)
{
    for (size_t i = 0; i < json_array_size(limits); i++) {
        const json_t *limit = json_array_get(limits, i);
        json_t *headers = add(events, key, limit, KEYS("vhost"));
        json_object_set_new(headers, "name", json_string(VHOST_LIMITS_NAME));
        json_object_set(headers, "username", json_object_get(limit, "user"));
        json_object_set(headers, json_string_value(json_object_get(limit, "name")),
                        json_object_get(limit, "value"));
    }
}

json_t *events_of_edits(const struct broker *broker, const json_t *edits)
{
    const json_t *gone = json_object_get(edits, "delete");
    const json_t *put = json_object_get(edits, "put");
    json_t *events = json_array();
    add_deletions(events, broker->configuration, gone);
    add_limits(events, json_object_get(gone, "vhost_limits"), "vhost.limits.cleared");
    add_limits(events, json_object_get(gone, "user_limits"), "user.limits.cleared");
    add_puts(events, broker, put);
    add_limits(events, json_object_get(put, "vhost_limits"), "vhost.limits.set");
    add_limits(events, json_object_get(put, "user_limits"), "user.limits.set");
    return events;
}
