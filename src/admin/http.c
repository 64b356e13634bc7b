#include "admin/http.h"

#include <event2/event.h>
#include <event2/listener.h>
#include <unistd.h>

#include "admin/http_api.h"
#include "admin/http_gate.h"
#include "amqp/connection.h"

enum {
    HEADERS_SIZE_MAX = 16 * 1024,
    BODY_SIZE_MAX = 32 << 20,
    IDLE_SECONDS_MAX = 10,
    EVERY_METHOD = 0xffff,
};

struct http_server {
    struct evhttp *http;
    struct http_gate *gate;
    struct amqp_server *amqp;
    bool (*healthy)(void *);
    void *context;
};

static void reply_health(struct evhttp_request *request, const struct http_server *server)
{
    struct call *call = call_create(server->amqp, http_api_respond, request);
    if (!(evhttp_request_get_command(request) & (EVHTTP_REQ_GET | EVHTTP_REQ_HEAD))) {
        evhttp_add_header(evhttp_request_get_output_headers(request), "Allow", "GET, HEAD");
        call_refuse(call, HTTP_BADMETHOD, "use GET or HEAD");
    } else if (server->healthy(server->context)) {
        call_reply(call, HTTP_OK, json_pack("{s:s}", "status", "ok"));
    } else {
        call_reply(
            call, HTTP_SERVUNAVAIL,
            json_pack("{s:s, s:s}", "status", "failed", "reason", "the database is unavailable"));
    }
}

static bool is_health_path(const char *path)
{
    static const char *const paths[] = {"/health", "/healthz", "/api/health/checks/alarms"};
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        if (strcmp(path, paths[i]) == 0)
            return true;
    return false;
}

static void on_request(struct evhttp_request *request, void *context)
{
    struct http_server *server = context;
    const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request));
    clock_refresh(&server->amqp->broker->clock);
    if (path && is_health_path(path))
        reply_health(request, server);
    else
        http_api_serve(server->amqp, request);
}

struct http_server *http_server_start(struct event_base *base, int listening_fd,
                                      struct amqp_server *amqp, bool (*healthy)(void *),
                                      void *context)
{
    struct evconnlistener *listener = evconnlistener_new(
        base, NULL, NULL, LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, 0, listening_fd);
    if (!listener) {
        close(listening_fd);
        return NULL;
    }
    struct http_server *server = allocate(sizeof *server);
    *server = (struct http_server){
        .http = evhttp_new(base), .amqp = amqp, .healthy = healthy, .context = context};
    if (!server->http || !evhttp_bind_listener(server->http, listener)) {
        evconnlistener_free(listener);
        http_server_stop(server);
        return NULL;
    }
    server->gate = http_gate_create(server->http, listener);
    evhttp_set_max_headers_size(server->http, HEADERS_SIZE_MAX);
    evhttp_set_max_body_size(server->http, BODY_SIZE_MAX);
    evhttp_set_timeout(server->http, IDLE_SECONDS_MAX);
    evhttp_set_allowed_methods(server->http, EVERY_METHOD);
    evhttp_set_gencb(server->http, on_request, server);
    return server;
}

void http_server_stop(struct http_server *server)
{
    if (!server)
        return;
    http_gate_destroy(server->gate);
    if (server->http)
        evhttp_free(server->http);
    free(server);
}
