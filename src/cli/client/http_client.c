#include "cli/client/http_client.h"

#include <curl/curl.h>
#include <openssl/ssl.h>
#include <strings.h>

#include "base/memory.h"

enum { MOST_HEADER_BYTES = 64 << 10, MOST_BODY_BYTES = 256 << 20 };

struct attempt {
    const struct http_request *request;
    struct buffer *body;
    char **continuation;
    size_t header_bytes;
    char error[CURL_ERROR_SIZE];
};

/* NOLINTNEXTLINE(readability-non-const-parameter): libcurl gives the type. */
static size_t on_header(char *line, size_t unit, size_t count, void *context)
{
    const struct bytes name = BYTES("X-Pgque-After: ");
    struct attempt *attempt = context;
    if (unit * count > name.size && strncasecmp(line, (const char *)name.data, name.size) == 0) {
        char *value = format_text("%.*s", (int)(unit * count - name.size), line + name.size);
        value[strcspn(value, "\r\n")] = '\0';
        free(*attempt->continuation);
        *attempt->continuation = value;
    }
    attempt->header_bytes += unit * count;
    return attempt->header_bytes <= MOST_HEADER_BYTES ? unit * count : 0;
}

static size_t on_body(char *data, size_t unit, size_t count, void *context)
{
    struct attempt *attempt = context;
    if (attempt->body->size + unit * count > MOST_BODY_BYTES)
        return 0;
    buffer_add(attempt->body, bytes_at(data, unit * count));
    return unit * count;
}

/* The commands trust OpenSSL's authorities, which SSL_CERT_FILE and SSL_CERT_DIR can change, and
 * not libcurl's. OpenSSL is told the host too, so that its verdict names a mismatch. */
static CURLcode on_tls_context(CURL *curl, void *tls, void *context)
{
    (void)curl;
    const struct http_request *request = ((const struct attempt *)context)->request;
    X509_VERIFY_PARAM *expected = SSL_CTX_get0_param(tls);
    bool is_set = SSL_CTX_set1_verify_cert_store(tls, SSL_CTX_get_cert_store(request->tls)) &&
                  (X509_VERIFY_PARAM_set1_ip_asc(expected, request->server->host) ||
                   X509_VERIFY_PARAM_set1_host(expected, request->server->host, 0));
    return is_set ? CURLE_OK : CURLE_SSL_CONNECT_ERROR;
}

/* Fails with a libcurl that is not built on OpenSSL. */
static CURLcode set_tls(CURL *curl, struct attempt *attempt)
{
    curl_easy_setopt(curl, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
    curl_easy_setopt(curl, CURLOPT_SSL_VERIFYHOST, 0L); /* on_tls_context has OpenSSL do it */
    curl_easy_setopt(curl, CURLOPT_CAINFO, NULL);
    curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    curl_easy_setopt(curl, CURLOPT_SSL_CTX_DATA, attempt);
    return curl_easy_setopt(curl, CURLOPT_SSL_CTX_FUNCTION, on_tls_context);
}

/* The URL is put together here, so that it holds no password, and no scheme but these two. */
static void set_target(CURL *curl, const struct http_request *request)
{
    char *url = format_text("%s://%s%s", request->tls ? "https" : "http",
                            request->server->authority, request->path);
    curl_easy_setopt(curl, CURLOPT_URL, url);
    free(url);
    curl_easy_setopt(curl, CURLOPT_PATH_AS_IS, 1L); /* ".." may be a name */
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request->method);
    curl_easy_setopt(curl, CURLOPT_USERNAME, request->server->user);
    curl_easy_setopt(curl, CURLOPT_PASSWORD, request->server->password);
}

/* Returns the headers, which must outlast the request. */
static struct curl_slist *set_content(CURL *curl, const char *body)
{
    struct curl_slist *headers = curl_slist_append(NULL, "Accept: application/json");
    if (body) {
        headers = curl_slist_append(headers, "Content-Type: application/json");
        headers = curl_slist_append(headers, "Expect:"); /* sends a large body without asking */
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body);
    }
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    return headers;
}

static void set_receiver(CURL *curl, struct attempt *attempt)
{
    long timeout = attempt->request->timeout_seconds;
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, timeout);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, timeout);
    curl_easy_setopt(curl, CURLOPT_MAXFILESIZE, (long)MOST_BODY_BYTES);
    curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, attempt);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, attempt);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, attempt->error);
}

static long number_of(CURL *curl, CURLINFO what)
{
    long number = 0;
    curl_easy_getinfo(curl, what, &number);
    return number;
}

static const char *tls_failure(CURL *curl, const struct attempt *attempt, CURLcode result)
{
    long verdict = number_of(curl, CURLINFO_SSL_VERIFYRESULT);
    if (verdict > X509_V_ERR_UNSPECIFIED)
        return X509_verify_cert_error_string(verdict);
    return *attempt->error ? attempt->error : curl_easy_strerror(result);
}

static const char *interruption(const struct attempt *attempt, CURLcode result)
{
    if (result == CURLE_OPERATION_TIMEDOUT)
        return "was silent for too long";
    if (result == CURLE_UNSUPPORTED_PROTOCOL || result == CURLE_WEIRD_SERVER_REPLY ||
        attempt->header_bytes > MOST_HEADER_BYTES)
        return "did not answer in HTTP";
    if (result == CURLE_FILESIZE_EXCEEDED || result == CURLE_WRITE_ERROR)
        return "sent more than 256 MiB";
    return "closed the connection";
}

static bool explain(CURL *curl, const struct attempt *attempt, CURLcode result,
                    struct problem *problem)
{
    const struct url *server = attempt->request->server;
    if (result == CURLE_COULDNT_RESOLVE_HOST)
        return problem_set(problem, "cannot resolve %s; check the host in --url", server->host);
    if (result == CURLE_NOT_BUILT_IN)
        return problem_set(problem, "this libcurl does not use OpenSSL; for https, build "
                                    "pgque-amqp with one that does");
    if (result == CURLE_SSL_CONNECT_ERROR || result == CURLE_PEER_FAILED_VERIFICATION)
        return problem_set(problem,
                           "TLS with %s failed: %s; check the scheme and host of --url, and give "
                           "the server's authority with --ca",
                           server->authority, tls_failure(curl, attempt, result));
    if (!number_of(curl, CURLINFO_REQUEST_SIZE) && result != CURLE_OPERATION_TIMEDOUT)
        return problem_set(problem,
                           "cannot connect to %s; start the server, or give its HTTP address "
                           "with --url",
                           server->authority);
    return problem_set(problem,
                       "%s %s; check that --url names the HTTP port, and see the server's log",
                       server->authority, interruption(attempt, result));
}

bool http_client_send(const struct http_request *request, struct http_response *response,
                      struct problem *problem)
{
    *response = (struct http_response){0};
    /* libcurl repeats a request only on a connection that it has used before. */
    CURL *curl = curl_easy_init();
    if (!curl)
        return problem_set(problem, "libcurl did not start; check the limit on memory");
    struct attempt attempt = {
        .request = request, .body = &response->body, .continuation = &response->continuation};
    set_target(curl, request);
    set_receiver(curl, &attempt);
    struct curl_slist *headers = set_content(curl, request->body);
    CURLcode result = request->tls ? set_tls(curl, &attempt) : CURLE_OK;
    if (result == CURLE_OK)
        result = curl_easy_perform(curl);
    if (result == CURLE_OK)
        response->status = (int)number_of(curl, CURLINFO_RESPONSE_CODE);
    else
        explain(curl, &attempt, result, problem);
    curl_easy_cleanup(curl);
    curl_slist_free_all(headers);
    return result == CURLE_OK;
}
