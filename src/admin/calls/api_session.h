/* A call that acts in a vhost as an AMQP client would: with a session of the caller's user, which
 * lasts until the answer. It is no connection. */
#pragma once

#include "admin/http/call.h"
#include "broker/queue/receipts.h"
#include "broker/topology/topology.h"

struct api_session;

/* Called again after NOT_YET. After DONE, the answer waits for the commit of what it did. */
typedef struct outcome api_step_fn(struct api_session *api_session);

struct api_session {
    struct client client;
    struct session *session;
    struct call *call;
    api_step_fn *step;
    bool is_done;
    bool is_handed_on; /* set by a step that has left the answer to someone else */
    struct timer timeout;

    int status;   /* of the answer */
    json_t *body; /* of the answer, or NULL */
    size_t body_weight;
    struct buffer arguments; /* those of the call's body, as a field table */

    struct delivery delivery;   /* of the last get; the step releases its message */
    char receipt[RECEIPT_SIZE]; /* what `delivery` points to */
    bool is_refused;            /* a publish was */
    struct message *message;    /* to publish; released with the api_session */
};

/* Runs `step` in the vhost that the path names first, and answers the call. */
void api_session_run(struct call *call, api_step_fn *step);
