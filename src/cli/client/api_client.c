#include "cli/client/api_client.h"

#include <curl/curl.h>
#include <strings.h>

#include "base/memory.h"
#include "cli/client/trust.h"
#include "codec/json.h"

enum { TIMEOUT_SECONDS = 60 };

static void complete_server(struct url *server, bool is_secure)
{
    if (!server->port)
        server->port = is_secure ? 443 : 80;
    if (!server->password)
        server->password = format_text("%s", server->user ? "" : "guest");
    if (!server->user)
        server->user = format_text("guest");
    for (size_t end = strlen(server->path); end && server->path[end - 1] == '/'; end--)
        server->path[end - 1] = '\0';
}

bool api_open(struct api_client *api, const char *url, const char *authority_file,
              struct problem *problem)
{
    *api = (struct api_client){.problem = problem, .timeout_seconds = TIMEOUT_SECONDS};
    bool is_url = url_parse(&api->server, url);
    bool is_secure = is_url && strcasecmp(api->server.scheme, "https") == 0;
    if (!is_url || (!is_secure && strcasecmp(api->server.scheme, "http") != 0))
        return problem_set(problem, "invalid --url or PGQUE_AMQP_URL; give http://USER:PASSWORD@"
                                    "HOST:PORT or https://..., with the password percent-encoded");
    complete_server(&api->server, is_secure);
    if (!is_secure)
        return !authority_file ||
               problem_set(problem, "--ca is given, but the URL is not https; change one of them");
    api->tls = trust_load(authority_file, problem);
    return api->tls != NULL;
}

void api_close(struct api_client *api)
{
    url_free(&api->server);
    SSL_CTX_free(api->tls);
    free(api->continuation);
}

static void add_escaped(struct buffer *out, char separator, const char *text)
{
    char *escaped = curl_easy_escape(NULL, text, 0);
    buffer_add_u8(out, (uint8_t)separator);
    buffer_add(out, bytes_of_text(escaped));
    curl_free(escaped);
}

/* An empty segment would turn the path of one thing into that of all its kind. */
static bool encode_path(const struct api_client *api, const char *const *path, const char *query,
                        struct buffer *out)
{
    buffer_add(out, bytes_of_text(api->server.path));
    buffer_add(out, BYTES("/api"));
    for (; *path; path++) {
        if (!**path || !bytes_are_utf8(bytes_of_text(*path)))
            return problem_set(api->problem, "a name is empty or not UTF-8; check the arguments");
        add_escaped(out, '/', *path);
    }
    buffer_add(out, bytes_of_text(query));
    buffer_add_u8(out, '\0');
    return true;
}

static bool explain_refusal(const struct api_client *api, const char *path, const json_t *answer)
{
    const char *reason = json_string_value(json_object_get(answer, "reason"));
    const char *remedy = "see the server's log";
    if (api->status == STATUS_UNAUTHORIZED || api->status == STATUS_FORBIDDEN)
        remedy = "check the user and password in --url, and the user's tags";
    else if (api->status == STATUS_NOT_FOUND || !reason)
        remedy = "check the names and --url";
    else if (api->status == STATUS_BAD_REQUEST)
        remedy = "correct the input";
    else if (api->status == STATUS_PRECONDITION_FAILED)
        remedy = "see pgque-amqp vhost unprotect";
    return problem_set(api->problem, "%s answered %d for %.200s: %.600s; %s", api->server.authority,
                       api->status, path, reason ? reason : "no reason given", remedy);
}

static json_t *parse_answer(struct bytes body)
{
    return body.size ? json_loadb((const char *)body.data, body.size, JSON_ALLOW_NUL, NULL)
                     : json_null();
}

static bool check_status(const struct api_client *api, const char *path, struct bytes body)
{
    if (api->status / 100 == 2)
        return true;
    json_t *answer = parse_answer(body);
    explain_refusal(api, path, answer);
    json_decref(answer);
    return false;
}

/* The caller frees `answer`, after a failure too. */
static bool send_request(struct api_client *api, const char *method, const char *const *path,
                         const char *query, const char *body, struct buffer *answer)
{
    struct buffer encoded = {0};
    struct http_response response = {0};
    bool succeeded = false;
    api->status = 0;
    if (encode_path(api, path, query, &encoded)) {
        const struct http_request request = {
            &api->server, api->tls, method, (const char *)encoded.data, body, api->timeout_seconds};
        if (http_client_send(&request, &response, api->problem)) {
            api->status = response.status;
            succeeded = check_status(api, request.path, buffer_bytes(&response.body));
        }
    }
    free(api->continuation);
    api->continuation = response.continuation;
    *answer = response.body;
    buffer_free(&encoded);
    return succeeded;
}

static json_t *call(struct api_client *api, const char *method, const char *const *path,
                    const char *query, const char *body)
{
    struct buffer text;
    json_t *answer = NULL;
    if (send_request(api, method, path, query, body, &text) &&
        !(answer = parse_answer(buffer_bytes(&text))))
        problem_set(api->problem, "the answer of %s is not JSON; check that --url names the API",
                    api->server.authority);
    buffer_free(&text);
    return answer;
}

static bool hand_over(json_t *received, json_t **answer)
{
    bool succeeded = received != NULL;
    if (answer)
        *answer = received;
    else
        json_decref(received);
    return succeeded;
}

static json_t *send_body(struct api_client *api, const char *method, const char *const *path,
                         const char *query, json_t *body)
{
    if (!body) {
        api->status = 0;
        problem_set(api->problem, "some of the text given is not UTF-8; check its encoding");
        return NULL;
    }
    char *text = json_dumps(body, JSON_COMPACT);
    json_decref(body);
    json_t *answer = call(api, method, path, query, text);
    free(text);
    return answer;
}

json_t *api_get(struct api_client *api, const char *const *path)
{
    return api_query(api, path, "");
}

json_t *api_query(struct api_client *api, const char *const *path, const char *query)
{
    return call(api, "GET", path, query, NULL);
}

json_t *api_get_with(struct api_client *api, const char *const *path, json_t *parameters)
{
    struct buffer query = {0};
    for (void *at = json_object_iter(parameters); at; at = json_object_iter_next(parameters, at)) {
        add_escaped(&query, query.size ? '&' : '?', json_object_iter_key(at));
        add_escaped(&query, '=', json_string_value(json_object_iter_value(at)));
    }
    buffer_add_u8(&query, '\0');
    json_t *answer = api_query(api, path, (const char *)query.data);
    buffer_free(&query);
    return answer;
}

bool api_download(struct api_client *api, const char *const *path, struct buffer *body)
{
    return send_request(api, "GET", path, "", NULL, body);
}

bool api_post(struct api_client *api, const char *const *path, json_t *body, json_t **answer)
{
    return hand_over(send_body(api, "POST", path, "", body), answer);
}

json_t *api_post_query(struct api_client *api, const char *const *path, const char *query,
                       json_t *body)
{
    return send_body(api, "POST", path, query, body);
}

bool api_put(struct api_client *api, const char *const *path, json_t *body)
{
    return hand_over(send_body(api, "PUT", path, "", body), NULL);
}

bool api_delete(struct api_client *api, const char *const *path)
{
    return hand_over(call(api, "DELETE", path, "", NULL), NULL);
}

bool api_overview_is_ours(const json_t *overview)
{
    return bytes_are(json_bytes(overview, "product_name"), "pgque-amqp");
}
