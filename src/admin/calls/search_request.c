#include "admin/calls/search_request.h"

#include "admin/views/message_json.h"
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

/* Leaves `number` as it is if the parameter is not given. */
static bool read_number(const json_t *parameters, const char *key, int least, int most,
                        size_t *number, struct problem *problem)
{
    const json_t *digits = json_object_get(parameters, key);
    int64_t value = (int64_t)*number;
    if (digits && (!bytes_to_integer(json_text(digits), &value) || value < least || value > most))
        return problem_set(problem, "%s is a number from %d to %d", key, least, most);
    *number = (size_t)value;
    return true;
}

static bool parse(json_t *parameters, struct search_request *request, struct problem *problem)
{
    return read_number(parameters, "count", 1, MOST_COUNT, &request->count, problem) &&
           read_number(parameters, "body_bytes", 0, LISTED_BODY_BYTES, &request->body_bytes,
                       problem) &&
           message_filter_parse(&request->filter, parameters,
                                (const char *const[]){"count", "body_bytes", "after", NULL},
                                problem);
}

bool search_request_read(struct call *call, struct search_request *request)
{
    *request = (struct search_request){.count = USUAL_COUNT, .body_bytes = LISTED_BODY_BYTES};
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
