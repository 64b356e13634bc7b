#include "admin/calls/search_request.h"

#include "codec/json.h"

enum { USUAL_COUNT = 100, MOST_COUNT = 100000 };

/* A value may be any bytes, since part of a binary body can be searched for. */
static bool add_parameters(const struct call *call, json_t *object, struct problem *problem)
{
    for (const struct evkeyval *each = call->query.tqh_first; each; each = each->next.tqe_next) {
        if (json_object_get(object, each->key))
            return problem_set(problem, "%s is given twice", each->key);
        if (json_object_set_new(object, each->key, json_string_nocheck(each->value)) != 0)
            return problem_set(problem, "a parameter's name is not UTF-8");
    }
    return true;
}

static bool parse(json_t *parameters, struct search_request *request, struct problem *problem)
{
    const json_t *digits = json_object_get(parameters, "count");
    int64_t count = USUAL_COUNT;
    if (digits && (!bytes_to_integer(json_text(digits), &count) || count < 1 || count > MOST_COUNT))
        return problem_set(problem, "count is a number from 1 to %d", MOST_COUNT);
    request->count = (size_t)count;
    return message_filter_parse(&request->filter, parameters,
                                (const char *const[]){"count", "after", NULL}, problem);
}

bool search_request_read(struct call *call, struct search_request *request)
{
    *request = (struct search_request){0};
    struct problem problem;
    json_t *parameters = json_object();
    bool is_sound =
        add_parameters(call, parameters, &problem) && parse(parameters, request, &problem);
    request->after = json_string_value(json_object_get(parameters, "after"));
    json_decref(parameters);
    if (!is_sound) {
        message_filter_free(&request->filter);
        call_refuse(call, HTTP_BADREQUEST, problem.text);
    }
    return is_sound;
}
