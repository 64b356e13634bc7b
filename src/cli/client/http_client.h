/* One HTTP or HTTPS request with a JSON body, for a command that waits for the answer. */
#pragma once

#include <openssl/types.h>

#include "base/buffer.h"
#include "base/log.h"
#include "cli/client/url.h"

struct http_request {
    const struct url *server; /* with a port, a user and a password */
    SSL_CTX *tls;             /* from trust_load, or NULL for plain HTTP */
    const char *method;
    const char *path;
    const char *body;    /* or NULL */
    int timeout_seconds; /* of silence */
};

struct http_response {
    int status;
    struct buffer body; /* the caller frees it */
    char *continuation; /* likewise: the value of X-Pgque-After, or NULL */
};

/* False if no whole answer came. A request is never sent twice, no redirect is followed, and no
 * proxy is used. */
bool http_client_send(const struct http_request *request, struct http_response *response,
                      struct problem *problem);
