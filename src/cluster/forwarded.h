/* Serves a forwarded call of the management API, and gives its answer the form in which it travels
 * between servers. */
#pragma once

#include "admin/http/router.h"
#include "cluster/node_rpc.h"

/* How a successful answer begins. Only the body and an end follow, so a long one is passed on as
 * text. The end is a brace, unless the answer has a head. */
#define FORWARDED_SUCCESS_START BYTES("{\"status\":200,\"body\":")

bool forwarded_can_serve(const struct cluster *cluster, const json_t *request);
void forwarded_serve(struct cluster *cluster, const json_t *request, api_respond_fn *respond,
                     void *context);

/* For another server: serves the call in `request`, or says that it cannot just now. */
void forwarded_answer(struct cluster *cluster, struct node_rpc *rpc, json_t *request);

/* For an answer that is not text. */
json_t *forwarded_encode(const struct api_response *response);

/* For one that is. Taking the end leaves only the body in `text`, which must not be empty. */
void forwarded_add_end(struct buffer *text, struct answer_head head);
void forwarded_take_end(struct buffer *text, struct answer_head *head);
