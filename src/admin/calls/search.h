/* Answers a call with messages that it finds in queues, within bounds on time and memory. Each of
 * these takes over the request's filter. */
#pragma once

#include "admin/calls/search_request.h"
#include "broker/queue/queue.h"

/* With an array. The caller has checked that the queue may be read. */
void search_queue(struct call *call, struct queue *queue, struct search_request request);

/* With the whole body of the first message, or 404. Likewise. */
void search_for_body(struct call *call, struct queue *queue, struct search_request request);

/* With an array from the queues of the call's vhost that its user may read, in order of name. */
void search_vhost(struct call *call, struct search_request request);
