#include "broker/topology/policy_check.h"

#include <stdlib.h>

#include "base/pattern.h"
#include "broker/policy.h"
#include "broker/queue/argument_table.h"
#include "broker/queue/interval.h"
#include "broker/queue/type_table.h"
#include "codec/json.h"

unsigned policy_subjects_ruled_out(struct bytes definition)
{
    unsigned subjects = 0;
    struct field field;
    argument_specs_for_each (spec)
        if (spec->policy_key && !(spec->flags & POLICY_FOR_ALL_TYPES) &&
            table_find(definition, spec->policy_key, &field))
            subjects |= FOR_QUEUES & ~argument_types(spec, definition, true);
    return subjects;
}

/* Other values might not come back from jsonb as jansson can read them: 1e300 becomes an integer.
 */
static bool is_plain(const json_t *value)
{
    for (size_t i = 0; i < json_array_size(value); i++)
        if (!json_is_string(json_array_get(value, i)))
            return false;
    return json_is_array(value) || json_is_string(value) || json_is_integer(value);
}

static bool is_valid(const struct argument_spec *spec, const json_t *value)
{
    if (spec->kind == VALUE_ANY || spec->flags & NO_EFFECT)
        return is_plain(value);
    if (spec->kind == VALUE_INTEGER)
        return json_is_integer(value) && json_integer_value(value) >= spec->least &&
               json_integer_value(value) <= spec->most;
    if (spec->kind == VALUE_BOOLEAN)
        return json_is_boolean(value);
    int64_t interval;
    if (spec->kind == VALUE_INTERVAL)
        return interval_parse(json_text(value), &interval);
    if (spec->kind == VALUE_WORD)
        return word_index(json_text(value), spec->words) >= 0;
    return json_is_string(value) && json_string_length(value) <= UINT8_MAX;
}

static bool check_definition(json_t *definition, struct problem *problem)
{
    if (json_object_size(definition) == 0)
        return problem_set(problem, "definition must be an object with at least one key");
    for (void *at = json_object_iter(definition); at; at = json_object_iter_next(definition, at)) {
        const struct argument_spec *spec = policy_key_named(json_object_iter_key(at));
        if (!spec)
            return problem_set(problem, "'%s' is not a policy key that pgque-amqp supports",
                               json_object_iter_key(at));
        if (is_valid(spec, json_object_iter_value(at)))
            continue;
        char *value = json_dumps(json_object_iter_value(at), JSON_ENCODE_ANY);
        problem_set(problem, "%s is not a valid value for %s", value, spec->policy_key);
        free(value);
        return false;
    }
    return true;
}

/* RabbitMQ's rules for its form. LavinMQ's, which has no type, has none. */
static bool check_back_off(const json_t *definition, struct problem *problem)
{
    const char *type = json_string_value(json_object_get(definition, "delayed-retry-type"));
    const json_t *min = json_object_get(definition, "delayed-retry-min");
    const json_t *max = json_object_get(definition, "delayed-retry-max");
    if (!type || strcmp(type, "disabled") == 0)
        return true;
    if (!min)
        return problem_set(problem, "delayed-retry-type %s needs delayed-retry-min", type);
    if (max && json_integer_value(max) < json_integer_value(min))
        return problem_set(problem, "delayed-retry-max is less than delayed-retry-min");
    return true;
}

static bool check_receipts(const json_t *definition, struct problem *problem)
{
    if (json_is_true(json_object_get(definition, "pgque-receipts")) &&
        bytes_are(json_bytes(definition, "pgque-mode"), "shared"))
        return problem_set(problem, "pgque-receipts cannot go with pgque-mode shared");
    return true;
}

static bool check_federation(const json_t *definition, struct problem *problem)
{
    const json_t *text = json_object_get(definition, UPSTREAM_PATTERN_KEY);
    int count = !!text + !!json_object_get(definition, UPSTREAM_KEY) +
                !!json_object_get(definition, UPSTREAM_SET_KEY);
    if (count > 1)
        return problem_set(problem, "cannot specify " UPSTREAM_KEY ", " UPSTREAM_SET_KEY
                                    " or " UPSTREAM_PATTERN_KEY " together");
    if (!text)
        return true;
    if (!json_is_string(text))
        return problem_set(problem, UPSTREAM_PATTERN_KEY " must be a string");
    return pattern_check(json_text(text), problem);
}

bool policy_check(json_t *policy, struct problem *problem)
{
    json_t *defaults = json_pack("{s:i, s:s}", "priority", 0, "apply-to", "all");
    json_object_update_missing(policy, defaults);
    json_decref(defaults);
    if (!json_is_integer(json_object_get(policy, "priority")))
        return problem_set(problem, "priority must be an integer");
    if (!apply_to_subjects(json_bytes(policy, "apply-to")))
        return problem_set(problem, "apply-to must be " APPLY_TO_CHOICES);
    if (!json_is_string(json_object_get(policy, "pattern")))
        return problem_set(problem, "pattern must be a string");
    json_t *definition = json_object_get(policy, "definition");
    return pattern_check(json_bytes(policy, "pattern"), problem) &&
           check_definition(definition, problem) && check_back_off(definition, problem) &&
           check_federation(definition, problem) && check_receipts(definition, problem);
}
