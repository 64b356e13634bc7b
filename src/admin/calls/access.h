/* What a call's user may do with the queues and exchanges of the vhost in its path. */
#pragma once

#include "admin/http/call.h"
#include "broker/queue/queue.h"

bool call_may_access(const struct call *call, enum access access, struct bytes queue_name);

/* The same, and false after answering with 401. */
bool call_check_access(struct call *call, enum access access, struct bytes queue_name);
bool call_check_exchange_access(struct call *call, enum access access, struct bytes name);

/* NULL after answering as a get would: that the user may not, that there is no such queue, that it
 * is exclusive, or that its database is away. */
struct queue *call_find_queue(struct call *call, struct bytes name, enum access access);
