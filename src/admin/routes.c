#include "admin/routes.h"

#include <event2/buffer.h>
#include <strings.h>

#include "base/address.h"
#include "base/buffer.h"
#include "broker/user.h"

static const struct api_route *const subjects[] = {policy_routes};

/* With `values`, decodes into it the segments that a `*` stands for. */
static bool path_matches(const char *route, const char *path, char **values)
{
    for (; *route; route++) {
        if (*route != '*') {
            if (*route != *path++)
                return false;
            continue;
        }
        size_t length = strcspn(path, "/");
        if (length == 0)
            return false;
        if (values) {
            char *segment = format_text("%.*s", (int)length, path);
            size_t size;
            *values = evhttp_uridecode(segment, false, &size);
            free(segment);
            if (size > UINT8_MAX || !bytes_are_text(bytes_at(*values++, size)))
                return false;
        }
        path += length;
    }
    return strcmp(path, "") == 0 || strcmp(path, "/") == 0;
}

static const struct api_route *find_route(enum evhttp_cmd_type method, const char *path,
                                          bool *is_known_path)
{
    for (size_t i = 0; i < COUNT_OF(subjects); i++) {
        for (const struct api_route *route = subjects[i]; route->path; route++) {
            if (!path_matches(route->path, path, NULL))
                continue;
            *is_known_path = true;
            if (route->method == (method == EVHTTP_REQ_HEAD ? EVHTTP_REQ_GET : method))
                return route;
        }
    }
    return NULL;
}

static bool logs_in(const struct call *call)
{
    const char *header =
        evhttp_find_header(evhttp_request_get_input_headers(call->request), "Authorization");
    if (!header || strncasecmp(header, "Basic ", strlen("Basic ")) != 0)
        return false;
    struct buffer decoded = {0};
    buffer_add_from_base64(&decoded, bytes_of_text(header + strlen("Basic ")));
    struct bytes both = buffer_bytes(&decoded);
    const uint8_t *colon = memchr(both.data, ':', both.size);
    size_t length = colon ? (size_t)(colon - both.data) : 0;
    bool is_known = colon && user_authenticate(call->broker, bytes_at(both.data, length),
                                               bytes_after(both, length + 1),
                                               address_is_loopback(evhttp_connection_get_addr(
                                                   evhttp_request_get_connection(call->request))));
    buffer_free(&decoded);
    return is_known;
}

static bool read_body(struct call *call, struct problem *problem)
{
    struct evbuffer *input = evhttp_request_get_input_buffer(call->request);
    size_t size = evbuffer_get_length(input);
    json_error_t error;
    call->body = size ? json_loadb((const char *)evbuffer_pullup(input, -1), size, 0, &error)
                      : json_object();
    /* jansson's own text quotes the input, which may hold a password. */
    if (!call->body)
        return problem_set(problem, "the body is not JSON: see line %d, column %d", error.line,
                           error.column);
    return json_is_object(call->body) || problem_set(problem, "the body is not a JSON object");
}

void routes_serve(struct call *call, const char *path)
{
    bool is_known_path = false;
    const struct api_route *route =
        find_route(evhttp_request_get_command(call->request), path, &is_known_path);
    struct problem problem;
    if (!is_known_path) {
        call_not_found(call);
    } else if (!route) {
        call_refuse(call, HTTP_BADMETHOD, "this path does not take that method");
    } else if (!logs_in(call)) {
        evhttp_add_header(evhttp_request_get_output_headers(call->request), "WWW-Authenticate",
                          "Basic realm=\"RabbitMQ Management\"");
        call_refuse(call, HTTP_UNAUTHORIZED, "Not_Authorized");
    } else if (!path_matches(route->path, path, call->values)) {
        call_refuse(call, HTTP_BADREQUEST, "a name is UTF-8 without NUL, of at most 255 bytes");
    } else if (route->method & (EVHTTP_REQ_PUT | EVHTTP_REQ_POST) && !read_body(call, &problem)) {
        call_refuse(call, HTTP_BADREQUEST, problem.text);
    } else {
        route->handle(call);
    }
}
