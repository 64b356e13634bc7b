#include "broker/limit.h"

#include "broker/arguments.h"

const char *const vhost_limit_names[] = {"max-connections", "max-queues", NULL};
const char *const user_limit_names[] = {"max-connections", "max-channels", NULL};

bool limit_check(const char *name, const json_t *value, const char *const *names,
                 struct problem *problem)
{
    if (word_index(bytes_of_text(name), names) < 0)
        return problem_set(problem, "'%s' is no limit; there are %s and %s", name, names[0],
                           names[1]);
    return json_is_integer(value) ||
           problem_set(problem, "%s should be a number without a fraction", name);
}

bool limits_check(json_t *item, const char *key, const char *const *names, struct problem *problem)
{
    json_t *limits = json_object_get(item, key);
    if (json_is_null(limits) || (json_is_array(limits) && !json_array_size(limits))) {
        json_object_set_new(item, key, json_object());
        return true;
    }
    if (limits && !json_is_object(limits))
        return problem_set(problem, "'%s' must be an object", key);
    for (void *at = json_object_iter(limits); at; at = json_object_iter_next(limits, at))
        if (!limit_check(json_object_iter_key(at), json_object_iter_value(at), names, problem))
            return false;
    return true;
}

size_t limit_in(const json_t *limits, const char *name)
{
    const json_t *limit = json_object_get(limits, name);
    return limit && json_integer_value(limit) >= 0 ? (size_t)json_integer_value(limit) : SIZE_MAX;
}

json_t *limits_of_vhost(const struct broker *broker, struct bytes vhost)
{
    return configuration_parameter(broker, vhost, VHOST_LIMITS_COMPONENT, BYTES(VHOST_LIMITS_NAME));
}
