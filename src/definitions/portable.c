#include "definitions/portable.h"

#include "base/memory.h"
#include "broker/auth/password.h"
#include "broker/exchange/type_table.h"
#include "broker/queue/argument_table.h"
#include "broker/topology/operator_policy.h"

#define OWN_MEMBER "pgque_amqp"

/* RabbitMQ refuses a policy without keys, and to drop the policy would let the next one apply.
 * These keys have RabbitMQ's default values. */
#define FILLER_KEY "queue-leader-locator"
#define FILLER_VALUE "client-local"
#define OPERATOR_FILLER_KEY "queue-version"
#define OPERATOR_FILLER_VALUE 2

static void move_member(json_t *from, json_t *to, const char *key)
{
    json_object_set(to, key, json_object_get(from, key));
    json_object_del(from, key);
}

static void export_user(json_t *user)
{
    if (!bytes_are(json_bytes(user, "hashing_algorithm"), OWN_HASHING))
        return;
    json_t *own = json_object();
    move_member(user, own, "password_hash");
    move_member(user, own, "hashing_algorithm");
    json_object_update_new(user,
                           json_pack("{s:s, s:s, s:o}", "password_hash", "", "hashing_algorithm",
                                     "rabbit_password_hashing_sha256", OWN_MEMBER, own));
}

static bool has_only_own_hash(const json_t *user)
{
    return json_object_get(user, OWN_MEMBER) && !json_bytes(user, "password_hash").size &&
           !json_bytes(user, "password").size;
}

void portable_restore_user(json_t *user)
{
    if (!has_only_own_hash(user))
        return;
    json_t *own = json_object_get(user, OWN_MEMBER);
    move_member(own, user, "password_hash");
    move_member(own, user, "hashing_algorithm");
}

json_t *portable_find_locked_out(const json_t *export, const char *name)
{
    const json_t *users = items_of(export, KIND_USER);
    for (size_t i = 0; i < json_array_size(users); i++) {
        json_t *user = json_array_get(users, i);
        if (bytes_are(json_bytes(user, "name"), name) && has_only_own_hash(user))
            return user;
    }
    return NULL;
}

static bool is_refused_by_rabbitmq(const char *key)
{
    const struct argument_spec *spec = policy_key_named(key);
    return spec && spec->flags & UNKNOWN_TO_RABBITMQ;
}

/* `item` is the policy, or the parameter whose value it is. Takes over `filler`, a definition. */
static void export_policy(json_t *item, json_t *policy, json_t *filler)
{
    json_t *all = json_object_get(policy, "definition");
    json_t *common = json_object();
    json_t *own = json_object();
    for (void *at = json_object_iter(all); at; at = json_object_iter_next(all, at)) {
        const char *key = json_object_iter_key(at);
        json_object_set(is_refused_by_rabbitmq(key) ? own : common, key,
                        json_object_iter_value(at));
    }
    bool needs_filler = !json_object_size(common);
    if (needs_filler)
        json_object_update(common, filler);
    json_decref(filler);
    if (json_object_size(own))
        json_object_set_new(item, OWN_MEMBER,
                            json_pack("{s:O, s:b}", "definition", own, "has_filler", needs_filler));
    json_decref(own);
    json_object_set_new(policy, "definition", common);
}

static void restore_policy(const json_t *item, json_t *policy, const char *filler_key)
{
    const json_t *own = json_object_get(item, OWN_MEMBER);
    json_t *definition = json_object_get(policy, "definition");
    if (json_is_true(json_object_get(own, "has_filler")))
        json_object_del(definition, filler_key);
    json_object_update_missing(definition, json_object_get(own, "definition"));
}

void portable_restore_policy(json_t *policy)
{
    restore_policy(policy, policy, FILLER_KEY);
}

static void export_parameter(json_t *parameter)
{
    json_object_del(parameter, "author");
    if (!bytes_are(json_bytes(parameter, "component"), OPERATOR_POLICY_COMPONENT))
        return;
    json_t *policy = json_copy(json_object_get(parameter, "value"));
    json_object_set_new(parameter, "value", policy);
    export_policy(parameter, policy,
                  json_pack("{s:i}", OPERATOR_FILLER_KEY, OPERATOR_FILLER_VALUE));
}

void portable_restore_parameter(json_t *parameter)
{
    restore_policy(parameter, json_object_get(parameter, "value"), OPERATOR_FILLER_KEY);
}

static void export_queue(json_t *queue)
{
    if (!json_object_get(queue, DEFAULT_LIMIT_MEMBER))
        return;
    json_t *own = json_object();
    move_member(queue, own, DEFAULT_LIMIT_MEMBER);
    json_object_set_new(queue, OWN_MEMBER, own);
}

void portable_restore_queue(json_t *queue)
{
    json_t *limit = json_object_get(json_object_get(queue, OWN_MEMBER), DEFAULT_LIMIT_MEMBER);
    if (limit)
        json_object_set(json_object_get(queue, "arguments"), DEFAULT_LIMIT_ARGUMENT, limit);
}

static void export_vhost(json_t *vhost)
{
    json_object_del(vhost, "tracing");
    if (!json_is_true(json_object_get(vhost, "protected_from_deletion")))
        json_object_del(vhost, "protected_from_deletion");
    json_t *metadata = json_copy(vhost);
    json_object_del(metadata, "name");
    json_object_del(vhost, "protected_from_deletion");
    json_object_set_new(vhost, "metadata", metadata);
}

static bool is_declarable(const json_t *item)
{
    struct bytes name = json_bytes(item, "name");
    return name.size && !name_is_reserved(name) &&
           !json_is_true(json_object_get(item, "exclusive"));
}

/* For the exchange or queue that the item's member `key` names. The caller frees it. */
static char *full_name(enum kind kind, const json_t *item, const char *key)
{
    struct bytes vhost = json_bytes(item, "vhost");
    return format_text("%d %zu %.*s%.*s", kind, vhost.size, PRINT_BYTES(vhost),
                       PRINT_BYTES(json_bytes(item, key)));
}

static bool has_end(const struct portable_export *export, enum kind kind, const json_t *binding,
                    const char *key)
{
    char *name = full_name(kind, binding, key);
    bool is_exported = json_object_get(export->names, name);
    free(name);
    return is_exported || (kind == KIND_EXCHANGE && name_is_reserved(json_bytes(binding, key)));
}

static bool is_exported(const struct portable_export *export, enum kind kind, const json_t *item)
{
    if (export->vhost && !bytes_are(json_bytes(item, "vhost"), export->vhost))
        return false;
    if (kind == KIND_EXCHANGE || kind == KIND_QUEUE)
        return is_declarable(item) && !queue_serves_link_of(item, export->cluster_name);
    return kind != KIND_BINDING || (has_end(export, KIND_EXCHANGE, item, "source") &&
                                    has_end(export, destination_kind(item), item, "destination"));
}

static json_t *export_item(enum kind kind, json_t *item, bool names_vhost)
{
    json_t *copy = json_copy(item);
    json_object_del(copy, "exclusive");
    if (!names_vhost)
        json_object_del(copy, "vhost");
    if (kind == KIND_VHOST)
        export_vhost(copy);
    else if (kind == KIND_USER)
        export_user(copy);
    else if (kind == KIND_PARAMETER)
        export_parameter(copy);
    else if (kind == KIND_POLICY)
        export_policy(copy, copy, json_pack("{s:s}", FILLER_KEY, FILLER_VALUE));
    else if (kind == KIND_QUEUE)
        export_queue(copy);
    return copy;
}

struct portable_export portable_export_begin(const char *vhost, const char *cluster_name)
{
    return (struct portable_export){vhost ? format_text("%s", vhost) : NULL, json_object(),
                                    format_text("%s", cluster_name)};
}

void portable_export_end(struct portable_export *export)
{
    free(export->vhost);
    free(export->cluster_name);
    json_decref(export->names);
}

json_t *portable_export_item(struct portable_export *export, enum kind kind, json_t *item)
{
    if (!is_exported(export, kind, item))
        return NULL;
    if (kind == KIND_EXCHANGE || kind == KIND_QUEUE) {
        char *name = full_name(kind, item, "name");
        json_object_set_new_nocheck(export->names, name, json_true());
        free(name);
    }
    return export_item(kind, item, !export->vhost);
}

static const char *caveat_for(enum kind kind, const json_t *item)
{
    const struct exchange_type *type =
        kind == KIND_EXCHANGE ? exchange_type_named(json_bytes(item, "type")) : NULL;
    if (type && type->needs_plugin)
        return "RabbitMQ accepts the file only with the plugin for this exchange's type";
    if (kind == KIND_QUEUE || !json_object_get(item, OWN_MEMBER))
        return NULL;
    return kind == KIND_USER
               ? "RabbitMQ cannot read this password's hash, so an import there leaves the user "
                 "without a password; set one afterwards with rabbitmqctl change_password"
               : "an import into RabbitMQ leaves out its pgque- and ha- keys, and "
                 "consumer-disconnected-timeout";
}

json_t *portable_caveats(const json_t *export)
{
    json_t *caveats = json_array();
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        const json_t *items = items_of(export, kind);
        for (size_t i = 0; i < json_array_size(items); i++) {
            const json_t *item = json_array_get(items, i);
            const char *caveat = caveat_for(kind, item);
            if (caveat)
                json_array_append_new(caveats,
                                      json_sprintf("%s '%.*s': %s", kinds[kind].noun,
                                                   PRINT_BYTES(json_bytes(item, "name")), caveat));
        }
    }
    return caveats;
}
