#include "admin/http/conditions.h"

#include <ctype.h>
#include <strings.h>

#include "base/buffer.h"

static const struct {
    const char *path;
    const char *name;
} conditions[] = {
    {"/api/exchanges/{vhost}/{name}", "if-unused"}, {"/api/queues/{vhost}/{name}", "if-empty"},
    {"/api/queues/{vhost}/{name}", "if-unused"},    {"/api/queues/{vhost}/{name}", "if-vacant"},
    {"/api/vhosts/{vhost}", "if-vacant"},           {"/api/exchanges/{vhost}/{name}", "if-vacant"},
};

static bool takes(const struct api_route *route, const char *name)
{
    for (size_t i = 0; i < COUNT_OF(conditions); i++)
        if (strcmp(route->path, conditions[i].path) == 0 &&
            strcasecmp(name, conditions[i].name) == 0)
            return true;
    return false;
}

/* In lower case. The caller frees it. */
static char *letters_of(struct bytes text)
{
    struct buffer letters = {0};
    for (size_t i = 0; i < text.size; i++)
        if (isalpha(text.data[i]))
            buffer_add_u8(&letters, (uint8_t)tolower(text.data[i]));
    buffer_add_u8(&letters, '\0');
    return (char *)letters.data;
}

/* A condition whose name is in `text`, with any case and punctuation, or NULL. */
static const char *condition_in(struct bytes text)
{
    char *letters = letters_of(text);
    const char *found = NULL;
    for (size_t i = 0; !found && i < COUNT_OF(conditions); i++) {
        char *wanted = letters_of(bytes_of_text(conditions[i].name));
        found = strstr(letters, wanted) ? conditions[i].name : NULL;
        free(wanted);
    }
    free(letters);
    return found;
}

static bool check_parameter(const struct api_route *route, const struct call *call,
                            const struct evkeyval *parameter, struct problem *problem)
{
    bool is_false = strcasecmp(parameter->value, "false") == 0;
    const char *meant = condition_in(bytes_of_text(parameter->key));
    if (takes(route, parameter->key)) {
        if (!is_false && strcasecmp(parameter->value, "true") != 0)
            return problem_set(problem, "%s must be true or false", meant);
        return is_false != call_has_condition(call, meant) ||
               problem_set(problem, "%s is given as both true and false", meant);
    }
    if (!meant)
        meant = condition_in(bytes_of_text(parameter->value));
    if (!meant || is_false)
        return true;
    return takes(route, meant)
               ? problem_set(problem, "write %s=true, and & between parameters", meant)
               : problem_set(problem, "this path does not take %s", meant);
}

bool conditions_check(const struct api_route *route, const struct call *call, struct bytes body,
                      struct problem *problem)
{
    if (route->method != EVHTTP_REQ_DELETE)
        return true;
    for (const struct evkeyval *each = call->query.tqh_first; each; each = each->next.tqe_next)
        if (!check_parameter(route, call, each, problem))
            return false;
    const char *misplaced = condition_in(body);
    return !misplaced || *call_query(call, misplaced) ||
           problem_set(problem, "%s belongs in the query, not in the body", misplaced);
}

bool call_has_condition(const struct call *call, const char *name)
{
    return strcasecmp(call_query(call, name), "true") == 0;
}
