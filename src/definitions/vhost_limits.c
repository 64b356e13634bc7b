#include "definitions/vhost_limits.h"

#include "broker/limit.h"

static bool is_limits(const json_t *parameter)
{
    return bytes_are(json_bytes(parameter, "component"), VHOST_LIMITS_COMPONENT);
}

/* `vhost` is NULL in the export of one. */
static bool has_limits(const json_t *document, const json_t *vhost)
{
    const json_t *parameters = items_of(document, KIND_PARAMETER);
    for (size_t i = 0; i < json_array_size(parameters); i++) {
        const json_t *parameter = json_array_get(parameters, i);
        if (is_limits(parameter) &&
            (!vhost || json_equal(json_object_get(parameter, "vhost"), vhost)))
            return true;
    }
    return false;
}

static void move_limits(json_t *document, json_t *holder, json_t *vhost)
{
    struct problem problem;
    if (!limits_check(holder, "limits", vhost_limit_names, &problem))
        return;
    json_t *limits = json_object_get(holder, "limits");
    if (json_object_size(limits) && !has_limits(document, vhost)) {
        json_t *parameters = items_of(document, KIND_PARAMETER);
        if (!parameters || json_is_null(parameters))
            json_object_set_new(document, kinds[KIND_PARAMETER].list, json_array());
        json_array_append_new(items_of(document, KIND_PARAMETER),
                              json_pack("{s:O*, s:s, s:s, s:O}", "vhost", vhost, "component",
                                        VHOST_LIMITS_COMPONENT, "name", VHOST_LIMITS_NAME, "value",
                                        limits));
    }
    json_object_del(holder, "limits");
}

void vhost_limits_to_parameters(json_t *document)
{
    move_limits(document, document, NULL);
    const json_t *vhosts = items_of(document, KIND_VHOST);
    for (size_t i = 0; i < json_array_size(vhosts); i++) {
        json_t *vhost = json_array_get(vhosts, i);
        move_limits(document, vhost, json_object_get(vhost, "name"));
    }
}

static size_t count_queues(const json_t *document, const json_t *vhost)
{
    const json_t *queues = items_of(document, KIND_QUEUE);
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(queues); i++)
        count += (size_t)json_equal(json_object_get(json_array_get(queues, i), "vhost"), vhost);
    return count;
}

bool vhost_limits_check_queues(const json_t *document, const json_t *to_put, const json_t *existing,
                               struct problem *problem)
{
    const json_t *parameters = items_of(existing, KIND_PARAMETER);
    for (size_t i = 0; i < json_array_size(parameters); i++) {
        const json_t *parameter = json_array_get(parameters, i);
        const json_t *vhost = json_object_get(parameter, "vhost");
        if (!is_limits(parameter) || has_limits(document, vhost))
            continue;
        size_t limit = limit_in(json_object_get(parameter, "value"), "max-queues");
        size_t added = count_queues(to_put, vhost);
        if (added && count_queues(existing, vhost) + added > limit)
            return problem_set(
                problem,
                "nothing was imported: adding %zu queue(s) to vhost '%s' would exceed "
                "the limit of %zu queue(s)",
                added, json_string_value(vhost), limit);
    }
    return true;
}
