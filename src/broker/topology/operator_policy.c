#include "broker/topology/operator_policy.h"

#include "base/memory.h"
#include "broker/arguments.h"
#include "broker/topology/policy_check.h"
#include "codec/json.h"

/* Of two such limits the stricter counts, and a negative one is none. */
static const char *const limit_keys[] = {
    "delivery-limit", "expires",          "max-in-memory-bytes", "max-in-memory-length",
    "max-length",     "max-length-bytes", "message-ttl",         NULL};

/* For these the operator's value counts. The ha- keys are RabbitMQ 3's. */
static const char *const overriding_keys[] = {
    "overflow", "queue-version", "queue-master-locator", "target-group-size",
    "ha-mode",  "ha-params",     "ha-sync-mode",         NULL};

bool operator_policy_check(json_t *policy, struct problem *problem)
{
    if (!json_is_object(policy))
        return problem_set(problem, "an operator policy must be an object");
    json_t *definition = json_object_get(policy, "definition");
    for (void *at = json_object_iter(definition); at; at = json_object_iter_next(definition, at)) {
        struct bytes key = bytes_of_text(json_object_iter_key(at));
        if (word_index(key, limit_keys) < 0 && word_index(key, overriding_keys) < 0)
            return problem_set(problem, "'%.*s' is not a key of operator policies",
                               PRINT_BYTES(key));
    }
    static const char *const members[] = {"pattern", "definition", "priority", "apply-to", NULL};
    const char *key;
    json_t *value;
    void *next;
    json_object_foreach_safe(policy, next, key, value) if (word_index(bytes_of_text(key), members) <
                                                           0) json_object_del(policy, key);
    return policy_check(policy, problem);
}

static bool is_stricter(struct field a, struct field b)
{
    int64_t first;
    int64_t second;
    return field_to_integer(a, &first) && field_to_integer(b, &second) && first >= 0 &&
           (second < 0 || first < second);
}

struct bytes operator_policy_merge(struct bytes of_operator, struct bytes of_user)
{
    struct buffer merged = {0};
    struct bytes name;
    struct field field;
    struct field other;
    for (struct bytes rest = of_user; table_next(&rest, &name, &field);)
        if (!table_find_bytes(of_operator, name, &other))
            table_add(&merged, name, field);
    for (struct bytes rest = of_operator; table_next(&rest, &name, &field);) {
        bool yields = word_index(name, limit_keys) >= 0 &&
                      table_find_bytes(of_user, name, &other) && is_stricter(other, field);
        table_add(&merged, name, yields ? other : field);
    }
    struct bytes definition = bytes_copy(buffer_bytes(&merged));
    buffer_free(&merged);
    return definition;
}
