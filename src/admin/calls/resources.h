/* The vhosts, exchanges and queues that a call's path names. */
#pragma once

#include "admin/http/listing.h"
#include "broker/vhost.h"

/* These last until the call is answered or the object goes. A path calls the default exchange
 * amq.default. */
struct bytes queue_name_in_path(const struct call *call, size_t index);
struct bytes exchange_name_in_path(const struct call *call, size_t index);

/* What the value after the vhost names, or NULL. */
struct exchange *exchange_of_path(const struct call *call);
struct queue *queue_of_path(const struct call *call);

/* False after answering that the path's vhost has left while the call waited. */
bool check_still_here(struct call *call);

/* Answers with a list of what `add` finds in the path's vhost, or in all that the caller sees. */
void reply_from_vhosts(struct call *call,
                       void (*add)(struct listing *listing, struct vhost *vhost));
