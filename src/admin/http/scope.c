#include "admin/http/scope.h"

/* Any other route is the owner's if it has {vhost}, and is handled where it arrives if not. A path
 * that ends in a slash stands for all that start with it. The first that fits counts. */
static const struct {
    const char *path;
    enum scope scope;
} exceptions[] = {
    {"/api/auth/attempts/", SCOPE_ANY},
    {"/api/bindings", SCOPE_GATHER},
    {"/api/channels", SCOPE_GATHER},
    {"/api/channels/", SCOPE_ANY},
    {"/api/connections", SCOPE_GATHER},
    {"/api/connections/username/*", SCOPE_GATHER},
    {"/api/connections/", SCOPE_ANY},
    {"/api/consumers", SCOPE_GATHER},
    {"/api/definitions/", SCOPE_HERE},
    {"/api/definitions-check/", SCOPE_HERE},
    {"/api/exchanges", SCOPE_GATHER},
    {"/api/federation-links", SCOPE_GATHER},
    {"/api/federation-links/state/down", SCOPE_GATHER},
    {"/api/nodes", SCOPE_GATHER},
    {"/api/nodes/", SCOPE_ANY},
    {"/api/operator-policies/", SCOPE_HERE},
    {"/api/overview", SCOPE_SUM},
    {"/api/pgque/dead-letter-paths", SCOPE_GATHER},
    {"/api/pgque/dead-letters", SCOPE_GATHER},
    {"/api/pgque/queues", SCOPE_GATHER},
    {"/api/pgque/vhosts", SCOPE_GATHER},
    {"/api/pgque/summary", SCOPE_GATHER},
    {"/api/policies/", SCOPE_HERE},
    {"/api/queues", SCOPE_GATHER},
    {"/api/queues/detailed", SCOPE_GATHER},
    {"/api/shovels", SCOPE_GATHER},
    {"/api/vhost-limits/", SCOPE_HERE},
    {"/api/vhosts/{vhost}/deletion/protection", SCOPE_HERE},
    {"/api/vhosts/{vhost}/permissions", SCOPE_HERE},
    {"/api/vhosts/{vhost}/topic-permissions", SCOPE_HERE},
};

enum scope scope_of(const struct api_route *route, const struct call *call)
{
    for (size_t i = 0; i < COUNT_OF(exceptions); i++) {
        const char *path = exceptions[i].path;
        size_t length = strlen(path);
        if (strncmp(route->path, path, length) == 0 &&
            (path[length - 1] == '/' || !route->path[length]))
            return exceptions[i].scope == SCOPE_GATHER && route->method != EVHTTP_REQ_GET
                       ? SCOPE_ANY
                       : exceptions[i].scope;
    }
    if (route->method == EVHTTP_REQ_GET && sample_query_asks(&call->samples)) {
        /* Only its owner has a vhost's samples. */
        if (strcmp(route->path, "/api/vhosts") == 0)
            return SCOPE_GATHER;
        if (strcmp(route->path, "/api/vhosts/{vhost}") == 0)
            return SCOPE_OWNER;
    }
    /* A vhost's own database is left as it is, so deleting that vhost needs no owner. */
    if (strcmp(route->path, "/api/vhosts/{vhost}") == 0 &&
        (route->method == EVHTTP_REQ_GET ||
         configuration_database(call->broker, bytes_of_text(call->values[0]))))
        return SCOPE_HERE;
    return strstr(route->path, "{vhost}") ? SCOPE_OWNER : SCOPE_HERE;
}
