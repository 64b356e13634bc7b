#include "admin/http.h"

#include <event2/buffer.h>
#include <event2/event.h>
#include <event2/http.h>
#include <event2/listener.h>
#include <jansson.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"

enum {
    HEADERS_SIZE_MAX = 16 * 1024,
    BODY_SIZE_MAX = 16 * 1024,
    IDLE_SECONDS_MAX = 10,
    EVERY_METHOD = 0xffff,
};

struct http_server {
    struct evhttp *http;
    bool (*healthy)(void *);
    void *context;
};

/* Takes over `body`. */
static void reply(struct evhttp_request *request, int status, json_t *body)
{
    char *text = json_dumps(body, JSON_COMPACT);
    json_decref(body);
    if (!text) {
        evhttp_send_error(request, HTTP_INTERNAL, NULL);
        return;
    }
    char length[24];
    snprintf(length, sizeof length, "%zu", strlen(text));
    struct evkeyvalq *headers = evhttp_request_get_output_headers(request);
    evhttp_add_header(headers, "Content-Type", "application/json");
    evhttp_add_header(headers, "Content-Length", length);
    evhttp_add_header(headers, "Cache-Control", "no-store");
    if (evhttp_request_get_command(request) != EVHTTP_REQ_HEAD)
        evbuffer_add(evhttp_request_get_output_buffer(request), text, strlen(text));
    free(text);
    evhttp_send_reply(request, status, NULL, NULL);
}

static void reply_error(struct evhttp_request *request, int status, const char *error,
                        const char *reason)
{
    reply(request, status, json_pack("{s:s, s:s}", "error", error, "reason", reason));
}

static void reply_health(struct evhttp_request *request, const struct http_server *server)
{
    if (server->healthy(server->context))
        reply(request, HTTP_OK, json_pack("{s:s}", "status", "ok"));
    else
        reply(request, HTTP_SERVUNAVAIL,
              json_pack("{s:s, s:s}", "status", "failed", "reason", "the database is unavailable"));
}

static bool is_health_path(const char *path)
{
    static const char *const paths[] = {"/health", "/healthz", "/api/health/checks/alarms"};
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        if (strcmp(path, paths[i]) == 0)
            return true;
    return false;
}

static void on_request(struct evhttp_request *request, void *server)
{
    const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request));
    enum evhttp_cmd_type method = evhttp_request_get_command(request);
    if (!path || !is_health_path(path)) {
        reply_error(request, HTTP_NOTFOUND, "Object Not Found", "Not Found");
    } else if (method != EVHTTP_REQ_GET && method != EVHTTP_REQ_HEAD) {
        evhttp_add_header(evhttp_request_get_output_headers(request), "Allow", "GET, HEAD");
        reply_error(request, HTTP_BADMETHOD, "Method Not Allowed", "use GET or HEAD");
    } else {
        reply_health(request, server);
    }
}

struct http_server *http_server_start(struct event_base *base, int listening_fd,
                                      bool (*healthy)(void *), void *context)
{
    struct evconnlistener *listener = evconnlistener_new(
        base, NULL, NULL, LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, 0, listening_fd);
    if (!listener) {
        close(listening_fd);
        return NULL;
    }
    struct http_server *server = allocate(sizeof *server);
    *server =
        (struct http_server){.http = evhttp_new(base), .healthy = healthy, .context = context};
    if (!server->http || !evhttp_bind_listener(server->http, listener)) {
        evconnlistener_free(listener);
        http_server_stop(server);
        return NULL;
    }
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
    if (server->http)
        evhttp_free(server->http);
    free(server);
}
