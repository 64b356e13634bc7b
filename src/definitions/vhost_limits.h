/* Vhosts' limits in a definitions document. */
#pragma once

#include "definitions/finding.h"

/* An export may give them as `limits`, on a vhost or, if it is of one vhost, at its top. This
 * removes those that are valid, and adds the parameter that stands for each, unless the document
 * has that too. */
void vhost_limits_to_parameters(json_t *document);

/* Whether the queues that are to be added fit under the max-queues that the server holds. A vhost
 * whose limits come with `document` takes all, since a limit may be lower than what a vhost has. */
bool vhost_limits_check_queues(const json_t *document, const json_t *to_put, const json_t *existing,
                               struct problem *problem);
