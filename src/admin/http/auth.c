#include "admin/http/auth.h"

#include <event2/buffer.h>
#include <openssl/crypto.h>
#include <strings.h>

#include "admin/http/response.h"
#include "admin/http/router.h"
#include "amqp/connection.h"
#include "amqp/credentials.h"

struct pending_request {
    struct login login;
    const struct api *api;
    struct http_connection *connection;
    struct evhttp_request *request;
    struct bytes user_name;
};

static void pending_free(struct pending_request *pending)
{
    bytes_free(pending->user_name);
    free(pending);
}

static void on_closed(void *context)
{
    struct pending_request *pending = context;
    login_cancel(&pending->login);
    /* evhttp frees only a request that still belongs to its connection. */
    if (!evhttp_request_get_connection(pending->request))
        evhttp_request_free(pending->request);
    pending_free(pending);
}

static void on_verdict(struct login *login, bool is_accepted)
{
    struct pending_request *pending = CONTAINER_OF(login, struct pending_request, login);
    struct evhttp_request *request = pending->request;
    http_connection_resume(pending->connection);
    if (is_accepted) {
        struct evbuffer *body = evhttp_request_get_input_buffer(request);
        struct api_request taken = {
            .method = evhttp_request_get_command(request),
            .uri = evhttp_request_get_uri(request),
            .user_name = pending->user_name,
            .form = ANSWER_AS_PRODUCER,
            .reason = evhttp_find_header(evhttp_request_get_input_headers(request), "X-Reason"),
            .host = evhttp_find_header(evhttp_request_get_input_headers(request), "Host"),
            .body = bytes_at(evbuffer_pullup(body, -1), evbuffer_get_length(body))};
        router_serve(pending->api, &taken, http_respond, request);
    } else {
        if (pending->user_name.data)
            log_warning("refused the HTTP login of user '%.*s' from %s",
                        PRINT_BYTES(pending->user_name),
                        http_connection_peer(pending->connection)->name);
        evhttp_add_header(evhttp_request_get_output_headers(request), "WWW-Authenticate",
                          "Basic realm=\"RabbitMQ Management\"");
        call_refuse(call_create(pending->api, http_respond, request), HTTP_UNAUTHORIZED,
                    "Not_Authorized");
    }
    pending_free(pending);
}

static enum login_verdict begin_login(struct pending_request *pending)
{
    const char *header =
        evhttp_find_header(evhttp_request_get_input_headers(pending->request), "Authorization");
    struct buffer decoded = {0};
    struct credentials credentials;
    enum login_verdict verdict = LOGIN_REFUSED;
    if (header && credentials_from_basic(header, &decoded, &credentials)) {
        pending->user_name = bytes_copy(credentials.name);
        verdict =
            login_begin(&pending->login, pending->api->server->broker, pending->user_name,
                        credentials.password, http_connection_peer(pending->connection)->origin);
    }
    OPENSSL_cleanse(decoded.data, decoded.size);
    buffer_free(&decoded);
    return verdict;
}

/* A browser sends another site's POST, with a login that it remembers, unless the type is JSON. */
static bool may_be_forged(struct evhttp_request *request)
{
    const struct evkeyvalq *headers = evhttp_request_get_input_headers(request);
    const char *type = evhttp_find_header(headers, "Content-Type");
    return evhttp_request_get_command(request) == EVHTTP_REQ_POST &&
           evhttp_find_header(headers, "Origin") &&
           (!type || strncasecmp(type, "application/json", strlen("application/json")) != 0);
}

void auth_serve(const struct api *api, struct http_connection *connection,
                struct evhttp_request *request)
{
    if (may_be_forged(request)) {
        call_refuse(call_create(api, http_respond, request), HTTP_BADREQUEST,
                    "a POST from a browser must have the type application/json");
        return;
    }
    if (!router_knows(api, evhttp_request_get_uri(request))) {
        call_not_found(call_create(api, http_respond, request));
        return;
    }
    struct pending_request *pending = allocate(sizeof *pending);
    *pending = (struct pending_request){
        .login.done = on_verdict, .api = api, .connection = connection, .request = request};
    enum login_verdict verdict = begin_login(pending);
    if (verdict == LOGIN_PENDING)
        http_connection_suspend(connection, on_closed, pending);
    else
        on_verdict(&pending->login, verdict == LOGIN_ACCEPTED);
}
