/* One request to the management API on its way through a handler. It knows nothing of sockets.
 * Exactly one reply ends it, and frees it. */
#pragma once

#include <event2/http.h>
#include <event2/keyvalq_struct.h>

#include "admin/http/api.h"
#include "admin/http/producer.h"
#include "admin/http/sample_query.h"
#include "admin/http/texts.h"
#include "broker/auth/user.h"
#include "broker/configuration.h"

enum { MOST_PATH_VALUES = 6, HTTP_CREATED = 201, HTTP_UNAUTHORIZED = 401, HTTP_CONFLICT = 409 };

struct client;
struct vhost;

/* How a caller takes an answer that may be long. Any other comes as a tree. */
enum answer_form { ANSWER_AS_TREE, ANSWER_AS_TEXT, ANSWER_AS_PRODUCER };

struct api_request {
    enum evhttp_cmd_type method;
    const char *uri;        /* path and query, as they were sent */
    struct bytes user_name; /* of someone who has logged in */
    struct bytes body;
    const char *reason; /* for closing a connection, or NULL */
    const char *host;   /* the Host header, or NULL */
    enum answer_form form;
    bool is_local;   /* it is not passed to other servers */
    bool is_trusted; /* made by the server for an administrator: no permission is checked */
};

/* What the headers of a long answer say. */
struct answer_head {
    char *continuation; /* the `after` with which a listing goes on, safe in a URL; or NULL */
    bool is_download;   /* it is a user's bytes, and not JSON */
};

struct api_response {
    int status;
    json_t *body;         /* or NULL */
    const char *location; /* or NULL */

    /* In place of `body`, with the status 200. */
    struct buffer *text;         /* its contents may be taken */
    struct producer *producer;   /* must be taken over */
    struct scheduler *scheduler; /* that is to run the producer */
    struct answer_head head;
};

/* Borrows `response`. May be called before router_serve has returned. */
typedef void api_respond_fn(void *context, const struct api_response *response);

struct call {
    const struct api *api;
    struct amqp_server *server;
    struct broker *broker;
    api_respond_fn *respond;
    void *context;
    enum answer_form form;

    struct bytes user_name;
    unsigned tags;
    bool is_trusted;
    char *values[MOST_PATH_VALUES]; /* decoded, for each variable of the route; all are UTF-8 */
    size_t value_sizes[MOST_PATH_VALUES]; /* only a {name} may hold NUL */
    struct evkeyvalq query;
    struct sample_query samples;
    const char *reason; /* the request's; valid until the handler returns */
    const char *host;   /* likewise */
    json_t *body;       /* an object, for PUT and POST */

    struct waiter waiter;
    int status;              /* to answer with once an edit is committed */
    char *location;          /* freed with the call */
    struct answer_head head; /* for call_reply_produced; freed with the call */
    struct texts texts;      /* from which its answer is made; freed with the call */
};

struct call *call_create(const struct api *api, api_respond_fn *respond, void *context);

/* Takes over `body`, which may be NULL. */
void call_reply(struct call *call, int status, json_t *body);

/* Answers with 200 and what `producer`, which it takes over, writes. */
void call_reply_produced(struct call *call, struct producer *producer);

void call_refuse(struct call *call, int status, const char *reason);
void call_refuse_as(struct call *call, int status, const char *error, const char *reason);
void call_not_found(struct call *call);

/* A value of the query, which is empty if there is none. */
const char *call_query(const struct call *call, const char *key);
bool call_query_is_true(const struct call *call, const char *key);

/* Answers the call that is `context` with the borrowed report of an action or a replay: 409 if that
 * has an "error", and 503 after a `failure`. */
void call_reply_report(void *context, json_t *report, const char *failure);

/* That of a route with {vhost}. */
struct vhost *call_vhost(const struct call *call);

/* Whether the caller has a permission in the vhost, or any of `tags`. */
bool call_may_see(const struct call *call, struct bytes vhost, unsigned tags);

/* Whether the vhost is the one of the path, or if that names none, one that the caller may see. */
bool call_covers(const struct call *call, struct bytes vhost, unsigned tags);
/* False after answering that the caller may not reach the vhost, or with 404 and `if_missing`. */
bool call_check_vhost(struct call *call, struct bytes vhost, const char *if_missing);

/* Without the monitoring tag, users see only their own connections. */
bool call_may_see_client(const struct call *call, const struct client *client);
