#include "definitions/review_configuration.h"

#include "base/memory.h"
#include "broker/auth/access_check.h"
#include "broker/queue/argument_table.h"
#include "broker/topology/operator_policy.h"
#include "broker/topology/policy_check.h"
#include "definitions/components.h"
#include "definitions/portable.h"

static bool passes(struct finding *finding, bool (*check)(json_t *item, struct problem *problem))
{
    struct problem problem;
    return check(finding->item, &problem) ||
           finding_note(finding, VERDICT_BLOCKS, "%s", problem.text);
}

/* Gives the item the member `key` of the one that the server holds, unless it has its own. */
static void keep_member(struct finding *finding, enum kind kind, const char *key)
{
    json_t *kept = json_object_get(index_find(finding->existing, kind, finding->item), key);
    if (kept && !json_object_get(finding->item, key))
        json_object_set(finding->item, key, kept);
}

void review_vhost(struct finding *finding)
{
    const json_t *database = json_object_get(finding->item, "database");
    if (database && !json_is_null(database))
        finding_note(
            finding, VERDICT_BLOCKS,
            "an import gives no vhost a database of its own; create the vhost with it first, and "
            "remove 'database' from the file");
    passes(finding, vhost_check);
    keep_member(finding, KIND_VHOST, "protected_from_deletion");
    keep_member(finding, KIND_VHOST, "tracing");
}

void review_user(struct finding *finding)
{
    portable_restore_user(finding->item);
    if (passes(finding, user_check) && !json_object_get(finding->item, "password") &&
        !json_bytes(finding->item, "password_hash").size)
        finding_note(finding, VERDICT_WORKS, "has no password, so only a certificate logs in");
    keep_member(finding, KIND_USER, "limits");
    json_object_update_missing(
        json_object_get(finding->item, "limits"),
        json_object_get(index_find(finding->existing, KIND_USER, finding->item), "limits"));
}

void review_permission(struct finding *finding)
{
    if (passes(finding, permission_check))
        require_known(finding, KIND_USER, "user");
}

void review_topic_permission(struct finding *finding)
{
    if (passes(finding, topic_permission_check))
        require_known(finding, KIND_USER, "user");
}

void review_global_parameter(struct finding *finding)
{
    if (bytes_start_with(json_bytes(finding->item, "name"), BYTES("mqtt_")))
        finding->is_left_out =
            finding_note(finding, VERDICT_DIFFERS,
                         "left out: it is for clients of MQTT, which is not supported");
    else if (json_object_get(finding->item, "value"))
        passes(finding, global_parameter_check);
    else
        finding->is_left_out = finding_note(finding, VERDICT_DIFFERS, "left out: it has no value");
}

static void note_keys_without_effect(struct finding *finding, json_t *definition)
{
    for (void *at = json_object_iter(definition); at; at = json_object_iter_next(definition, at))
        if (!argument_has_effect(policy_key_named(json_object_iter_key(at))))
            finding_note(finding, VERDICT_DIFFERS, "%s has no effect", json_object_iter_key(at));
}

/* A note never quotes a parameter's value, whose URIs hold passwords. */
void review_parameter(struct finding *finding)
{
    struct problem problem;
    if (bytes_are(json_bytes(finding->item, "component"), "exchange-delete-in-progress")) {
        finding->is_left_out = true;
        finding_note(finding, VERDICT_DIFFERS, "left out: it is RabbitMQ's note to itself");
        return;
    }
    portable_restore_parameter(finding->item);
    if (!parameter_check(finding->item, NULL, &problem))
        finding_note(finding, VERDICT_BLOCKS, "%s", problem.text);
    else if (bytes_are(json_bytes(finding->item, "component"), OPERATOR_POLICY_COMPONENT))
        note_keys_without_effect(
            finding, json_object_get(json_object_get(finding->item, "value"), "definition"));
    const json_t *current = index_find(finding->existing, KIND_PARAMETER, finding->item);
    json_object_del(finding->item, "author");
    if (json_equal(json_object_get(current, "value"), json_object_get(finding->item, "value")))
        keep_member(finding, KIND_PARAMETER, "author");
}

void review_policy(struct finding *finding)
{
    portable_restore_policy(finding->item);
    json_t *definition = json_object_get(finding->item, "definition");
    if (!require_name(finding, "name", false) || !passes(finding, policy_check))
        return;
    note_keys_without_effect(finding, definition);
    note_missing_exchange(finding, json_object_get(definition, "dead-letter-exchange"));
    note_missing_exchange(finding, json_object_get(definition, "alternate-exchange"));
}
