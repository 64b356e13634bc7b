/* The management API. Each subject's file lists its routes, and ends the list with an empty one. */
#pragma once

#include "admin/call.h"

struct api_route {
    enum evhttp_cmd_type method; /* GET stands for HEAD too */
    const char *path;            /* a `*` stands for one segment */
    void (*handle)(struct call *call);
};

extern const struct api_route policy_routes[];

/* Finds the route, checks the login, reads the body, and calls the handler. */
void routes_serve(struct call *call, const char *path);
