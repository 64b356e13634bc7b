/* The age of each queue's oldest ready message. The entries in memory mostly tell it. The database
 * is asked only about what they cannot date, and about what waits for SQL workers. */
#pragma once

#include "admin/http/call.h"
#include "broker/queue/queue.h"

/* Each of these asks what needs asking, and then runs `then`: at once if that is nothing. A vhost
 * may have left this server meanwhile. The first is for the vhosts that the call covers. */
void queue_ages_refresh(struct call *call, void (*then)(struct call *call));
void queue_age_refresh(struct call *call, struct queue *queue, void (*then)(struct call *call));

/* For after a refresh. False if the queue has no ready message whose age is known. */
bool queue_age_seconds(const struct queue *queue, double *seconds);
