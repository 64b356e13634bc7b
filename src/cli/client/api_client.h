/* Calls to the management API of a running server. */
#pragma once

#include <jansson.h>

#include "cli/client/http_client.h"

enum {
    STATUS_BAD_REQUEST = 400,
    STATUS_UNAUTHORIZED = 401,
    STATUS_FORBIDDEN = 403,
    STATUS_NOT_FOUND = 404,
    STATUS_PRECONDITION_FAILED = 412,
};

struct api_client {
    struct url server;
    SSL_CTX *tls;
    struct problem *problem; /* describes each failure, and never holds a password */
    int timeout_seconds;     /* of silence, after which a call is given up */
    int status;              /* of the last answer, or 0 if none came */
    char *continuation;      /* the `after` with which the last answer's listing goes on, or NULL */
};

/* The segments that follow /api/, not encoded. The first NULL ends them. */
#define API_PATH(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Connects to nothing yet. `authority_file` may be NULL. api_close is due after a failure too. */
bool api_open(struct api_client *api, const char *url, const char *authority_file,
              struct problem *problem);
void api_close(struct api_client *api);

/* Returns the answer, which the caller releases, or NULL. */
json_t *api_get(struct api_client *api, const char *const *path);

/* The same with a `query`, which starts with `?` and is encoded already. */
json_t *api_query(struct api_client *api, const char *const *path, const char *query);

/* The same with the query that an object of strings makes. */
json_t *api_get_with(struct api_client *api, const char *const *path, json_t *parameters);

/* For an answer that is not JSON. The caller frees `body`, after a failure too. */
bool api_download(struct api_client *api, const char *const *path, struct buffer *body);

/* Takes `body`. A NULL one, as json_pack makes of malformed text, is refused. `answer` may be NULL;
 * on success it gets a value that the caller releases, JSON's null for an empty answer. */
bool api_post(struct api_client *api, const char *const *path, json_t *body, json_t **answer);
bool api_put(struct api_client *api, const char *const *path, json_t *body);

/* Takes `body` likewise, and is otherwise as api_query. */
json_t *api_post_query(struct api_client *api, const char *const *path, const char *query,
                       json_t *body);

bool api_delete(struct api_client *api, const char *const *path);

/* Whether this answer of /api/overview is a pgque-amqp's. */
bool api_overview_is_ours(const json_t *overview);
