/* What joins a path to its handler. Each table of routes ends with an empty one. */
#pragma once

#include "admin/http/call.h"

struct api_route {
    enum evhttp_cmd_type method; /* GET stands for HEAD too */
    /* A `*` stands for one segment. So does `{vhost}`, which comes first, and names a vhost that
     * exists and that the caller may reach. A `+` is a segment that may be longer than a name. A
     * `{name}` is that of a queue or an exchange that exists, which may hold NUL. */
    const char *path;
    enum user_tag tag; /* that the caller needs */
    void (*handle)(struct call *call);
};

/* A path that answers GET and HEAD without a login. */
struct public_route {
    const char *path;
    void (*handle)(struct call *call);
    bool is_for_anonymous_only; /* a request with a login goes to the path's api_route instead */
    bool answers_while_starting;
};

struct routes {
    const struct api_route *const *tables; /* ends with NULL; the first route that fits counts */
    const struct public_route *public_table;
};
