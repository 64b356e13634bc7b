#include "admin/http/http_server.h"

#include <event2/event.h>
#include <event2/listener.h>

#include "admin/http/auth.h"
#include "admin/http/limiter.h"
#include "admin/http/page.h"
#include "admin/http/response.h"
#include "admin/http/route.h"
#include "amqp/connection.h"

enum {
    HEADERS_SIZE_MAX = 16 * 1024,
    IDLE_SECONDS_MAX = 10,
    EVERY_METHOD = 0xffff,
};

struct http_server {
    struct event_base *base;
    const struct api *api;
    size_t body_size;
    struct http_limiter *limiter;
    struct evhttp **ports;
    size_t port_count;
};

/* NULL for a request that needs a login. */
static const struct public_route *
find_public_route(const struct api *api, struct evhttp_request *request, const char *path)
{
    bool has_login = evhttp_find_header(evhttp_request_get_input_headers(request), "Authorization");
    for (const struct public_route *route = api->routes->public_table; route->path; route++)
        if (strcmp(path, route->path) == 0 && !(has_login && route->is_for_anonymous_only))
            return route;
    return NULL;
}

static void serve_public(struct evhttp_request *request, const struct http_server *server,
                         const struct public_route *route)
{
    struct call *call = call_create(server->api, http_respond, request);
    call->form = ANSWER_AS_PRODUCER;
    if (evhttp_request_get_command(request) & (EVHTTP_REQ_GET | EVHTTP_REQ_HEAD)) {
        route->handle(call);
    } else {
        evhttp_add_header(evhttp_request_get_output_headers(request), "Allow", "GET, HEAD");
        call_refuse(call, HTTP_BADMETHOD, "use GET or HEAD");
    }
}

static void on_request(struct evhttp_request *request, void *context)
{
    struct http_server *server = context;
    const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request));
    clock_refresh(&server->api->server->broker->clock);
    struct http_connection *connection = http_limiter_note_request(server->limiter, request);
    if (!connection) {
        evhttp_send_error(request, HTTP_SERVUNAVAIL, NULL);
        return;
    }
    const struct public_route *route = path ? find_public_route(server->api, request, path) : NULL;
    if (server->api->is_starting && !(route && route->answers_while_starting))
        call_refuse(call_create(server->api, http_respond, request), HTTP_SERVUNAVAIL,
                    STARTING_REASON);
    else if (route)
        serve_public(request, server, route);
    else if (!path || !page_serve(request, path))
        auth_serve(server->api, connection, request);
}

struct http_server *http_server_create(struct event_base *base, const struct api *api,
                                       size_t body_size, const struct networks *proxies)
{
    struct http_server *server = allocate(sizeof *server);
    *server = (struct http_server){.base = base,
                                   .api = api,
                                   .body_size = body_size,
                                   .limiter = http_limiter_create(base, body_size, proxies)};
    return server;
}

void http_server_add_port(struct http_server *server, int socket, const struct tls *tls)
{
    struct evhttp *http = evhttp_new(server->base);
    struct evconnlistener *listener = evconnlistener_new(
        server->base, NULL, NULL, LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, 0, socket);
    evhttp_bind_listener(http, listener);
    http_limiter_add_port(server->limiter, http, listener, tls);
    evhttp_set_max_headers_size(http, HEADERS_SIZE_MAX);
    evhttp_set_max_body_size(http, (ev_ssize_t)server->body_size);
    evhttp_set_timeout(http, IDLE_SECONDS_MAX);
    evhttp_set_allowed_methods(http, EVERY_METHOD);
    evhttp_set_gencb(http, on_request, server);
    server->ports = reallocate(server->ports, (server->port_count + 1) * sizeof(struct evhttp *));
    server->ports[server->port_count++] = http;
}

void http_server_stop(struct http_server *server)
{
    if (!server)
        return;
    for (size_t i = 0; i < server->port_count; i++)
        evhttp_free(server->ports[i]);
    http_limiter_destroy(server->limiter);
    free(server->ports);
    free(server);
}
