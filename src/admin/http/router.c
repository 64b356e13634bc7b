#include "admin/http/router.h"

#include "admin/http/conditions.h"
#include "admin/http/query.h"
#include "admin/http/scope.h"
#include "definitions/parse.h"

#define VHOST "{vhost}"
#define NAME "{name}"

/* False if it is no value for the variable at the start of `route`. */
static bool decode(struct call *call, size_t index, const char *route, struct bytes encoded)
{
    char *segment = format_text("%.*s", PRINT_BYTES(encoded));
    call->values[index] = evhttp_uridecode(segment, false, &call->value_sizes[index]);
    free(segment);
    struct bytes value = bytes_at(call->values[index], call->value_sizes[index]);
    return (value.size <= UINT8_MAX || *route == '+') &&
           (strncmp(route, NAME, strlen(NAME)) == 0 ? bytes_are_utf8(value)
                                                    : bytes_are_text(value));
}

/* With a call, decodes into its `values` the segments that its variables stand for. */
static bool path_matches(const char *route, const char *path, struct call *call)
{
    for (size_t index = 0; *route; route++) {
        const char *variable = route;
        if (*route == '{') {
            route = strchr(route, '}');
        } else if (*route != '*' && *route != '+') {
            if (*route != *path++)
                return false;
            continue;
        }
        size_t length = strcspn(path, "/?");
        if (length == 0)
            return false;
        if (call && !decode(call, index++, variable, bytes_at(path, length)))
            return false;
        path += length;
    }
    path += *path == '/';
    return *path == '\0' || *path == '?';
}

static const struct api_route *find_route(const struct api *api, enum evhttp_cmd_type method,
                                          const char *path, bool *is_known_path)
{
    for (const struct api_route *const *table = api->routes->tables; *table; table++) {
        for (const struct api_route *route = *table; route->path; route++) {
            if (!path_matches(route->path, path, NULL))
                continue;
            *is_known_path = true;
            if (route->method == (method == EVHTTP_REQ_HEAD ? EVHTTP_REQ_GET : method))
                return route;
        }
    }
    return NULL;
}

bool router_knows(const struct api *api, const char *uri)
{
    bool is_known_path = false;
    find_route(api, EVHTTP_REQ_GET, uri, &is_known_path);
    return is_known_path;
}

/* jansson's own text quotes the input, which may hold a password. */
static const char *fault_of(const json_error_t *error)
{
    switch (json_error_code(error)) {
    case json_error_duplicate_key: /* RabbitMQ would take the first, and jansson the last */
        return "repeats a key";
    case json_error_numeric_overflow:
        return "has a number beyond signed 64 bits";
    case json_error_null_character:
    case json_error_null_byte_in_key:
        return "has \\u0000 in a string";
    default:
        return "is not JSON";
    }
}

static bool read_body(struct call *call, const struct api_route *route, struct bytes body,
                      struct problem *problem)
{
    json_error_t error;
    body = body.size ? bytes_without_order_mark(body) : BYTES("{}");
    call->body =
        bytes_start_with(bytes_of_text(route->path), BYTES("/api/definitions"))
            ? definitions_parse(body, &error)
            : json_loadb((const char *)body.data, body.size, JSON_REJECT_DUPLICATES, &error);
    if (!call->body)
        return problem_set(problem, "the body %s: see line %d, column %d", fault_of(&error),
                           error.line, error.column);
    return json_is_object(call->body) || problem_set(problem, "the body is not a JSON object");
}

static const char *lack_of(enum user_tag tag, unsigned tags)
{
    if (!(tags & TAG_MANAGEMENT))
        return "Not management user";
    return tag == TAG_ADMINISTRATOR ? "Not administrator user"
           : tag == TAG_MONITORING  ? "Not monitor user"
                                    : "User not authorised to access object";
}

static bool check_vhost(struct call *call, const struct api_route *route)
{
    return call_check_vhost(call, bytes_of_text(call->values[0]),
                            route->method == EVHTTP_REQ_PUT ? "vhost_not_found" : "Not Found");
}

static void serve(struct call *call, const struct api_route *route,
                  const struct api_request *request)
{
    struct problem problem;
    if (!(call->tags & route->tag))
        call_refuse(call, HTTP_UNAUTHORIZED, lack_of(route->tag, call->tags));
    else if (!path_matches(route->path, request->uri, call))
        call_refuse(call, HTTP_BADREQUEST, "a name is UTF-8 without NUL, of at most 255 bytes");
    else if (!query_parse(request->uri, &call->query, &problem) ||
             !sample_query_parse(&call->samples, &call->query, &problem) ||
             !conditions_check(route, call, request->body, &problem) ||
             (route->method & (EVHTTP_REQ_PUT | EVHTTP_REQ_POST) &&
              !read_body(call, route, request->body, &problem)))
        call_refuse(call, HTTP_BADREQUEST, problem.text);
    else if ((!strstr(route->path, VHOST) || check_vhost(call, route)) &&
             (request->is_local ||
              !call->api->forwarder->take(call, scope_of(route, call), request)))
        route->handle(call);
}

void router_serve(const struct api *api, const struct api_request *request, api_respond_fn *respond,
                  void *context)
{
    struct call *call = call_create(api, respond, context);
    const struct user *user = user_find(call->broker, request->user_name);
    call->user_name = bytes_copy(request->user_name);
    call->is_trusted = request->is_trusted;
    call->reason = request->reason;
    call->host = request->host;
    call->form = request->form;
    call->samples = (struct sample_query){.sampler = api->sampler,
                                          .time = clock_wall_time(&call->broker->clock)};
    call->tags = call->is_trusted ? ~0U : user ? user->tags : 0;
    bool is_known_path = false;
    const struct api_route *route = find_route(api, request->method, request->uri, &is_known_path);
    if (route)
        serve(call, route, request);
    else if (is_known_path)
        call_refuse(call, HTTP_BADMETHOD, "this path does not take that method");
    else
        call_not_found(call);
}
