/* Past samples in RabbitMQ's shape: NAME_details has `samples`, newest first, and with two or more
 * also `avg` and `avg_rate`. A time with no sample is left out. */
#pragma once

#include "admin/http/call.h"

add_samples_fn queue_add_samples;
add_samples_fn exchange_add_samples;
add_samples_fn channel_add_samples;    /* of a session */
add_samples_fn connection_add_samples; /* of a client */

/* Also adds the present figures of each group that is asked for. */
add_samples_fn vhost_add_samples;

/* The sums over this server's vhosts that the caller may see. A vhost adds nothing to a time before
 * it was created, and a time at which it was elsewhere is left out. */
void overview_add_samples(json_t *overview, const struct call *call);

/* Moves the samples of another server's overview into `sum`, keeping the times that both have.
 * Call it before their other figures are added up. */
void overview_join_samples(json_t *sum, json_t *more);
