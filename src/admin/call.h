/* One HTTP request on its way through a handler. Exactly one reply ends it, and frees it. */
#pragma once

#include <event2/http.h>

#include "broker/configuration.h"

enum { MOST_PATH_VALUES = 6, HTTP_CREATED = 201, HTTP_UNAUTHORIZED = 401 };

struct call {
    struct evhttp_request *request;
    struct broker *broker;
    char *values[MOST_PATH_VALUES]; /* decoded, for each `*` of the route; all are UTF-8 */
    json_t *body;                   /* an object, for PUT and POST */
    struct waiter waiter;
    int status; /* to answer with once an edit is committed */
};

struct call *call_create(struct evhttp_request *request, struct broker *broker);

/* Takes over `body`, which may be NULL. */
void call_reply(struct call *call, int status, json_t *body);

void call_refuse(struct call *call, int status, const char *reason);
void call_not_found(struct call *call);

/* Answers with `status` once the edit is committed and applied. `verb` is "put" or "delete". Takes
 * over `item`. */
void call_edit(struct call *call, const char *verb, const char *kind, json_t *item, int status);
