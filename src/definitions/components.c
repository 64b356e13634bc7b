#include "definitions/components.h"

#include <math.h>

#include "base/memory.h"
#include "broker/auth/access_check.h"
#include "broker/limit.h"
#include "broker/topology/operator_policy.h"
#include "definitions/shovel_check.h"
#include "definitions/upstream_check.h"

enum { VALUE_DEPTH_MAX = 32 };

static bool check_vhost_limits(json_t *parameter, const struct user *author,
                               struct problem *problem)
{
    (void)author;
    if (!bytes_are(json_bytes(parameter, "name"), VHOST_LIMITS_NAME))
        return problem_set(problem, "the name must be '" VHOST_LIMITS_NAME "'");
    return limits_check(parameter, "value", vhost_limit_names, problem);
}

static bool check_operator_policy(json_t *parameter, const struct user *author,
                                  struct problem *problem)
{
    (void)author;
    return operator_policy_check(json_object_get(parameter, "value"), problem);
}

static const struct component components[] = {
    {OPERATOR_POLICY_COMPONENT, TAG_ADMINISTRATOR, check_operator_policy, NULL},
    {SHOVEL_COMPONENT, TAG_POLICYMAKER, shovel_check, shovel_without_secrets},
    {UPSTREAM_COMPONENT, TAG_POLICYMAKER, upstream_check, upstream_without_secrets},
    {UPSTREAM_SET_COMPONENT, TAG_POLICYMAKER, upstream_set_check, NULL},
    {VHOST_LIMITS_COMPONENT, TAG_ADMINISTRATOR, check_vhost_limits, NULL},
};

const struct component *component_named(struct bytes name)
{
    for (size_t i = 0; i < COUNT_OF(components); i++)
        if (bytes_are(name, components[i].name))
            return &components[i];
    return NULL;
}

/* Whether jansson can read it when it comes back from jsonb, which writes 1e300 as an integer. */
static bool is_storable(json_t *value, int depth)
{
    bool is_fit = depth <= VALUE_DEPTH_MAX && fabs(json_real_value(value)) < 9e18;
    for (size_t i = 0; is_fit && i < json_array_size(value); i++)
        is_fit = is_storable(json_array_get(value, i), depth + 1);
    for (void *at = json_object_iter(value); is_fit && at; at = json_object_iter_next(value, at))
        is_fit = is_storable(json_object_iter_value(at), depth + 1);
    return is_fit;
}

static bool check_name_and_value(json_t *parameter, struct problem *problem)
{
    json_t *value = json_object_get(parameter, "value");
    if (!value)
        return problem_set(problem, "'value' is missing");
    if (!is_storable(value, 1))
        return problem_set(problem, "'value' nests more than %d deep, or has a number beyond 9e18",
                           VALUE_DEPTH_MAX);
    return name_check(parameter, "name", false, problem);
}

bool parameter_check(json_t *parameter, const struct user *author, struct problem *problem)
{
    const struct component *component = component_named(json_bytes(parameter, "component"));
    if (!component)
        return problem_set(problem, "component %.*s not found",
                           PRINT_BYTES(json_bytes(parameter, "component")));
    return check_name_and_value(parameter, problem) && component->check(parameter, author, problem);
}

bool global_parameter_check(json_t *parameter, struct problem *problem)
{
    return check_name_and_value(parameter, problem) &&
           (!bytes_are(json_bytes(parameter, "name"), "cluster_name") ||
            name_check(parameter, "value", false, problem));
}
