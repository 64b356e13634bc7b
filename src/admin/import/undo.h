/* Takes back a failed import's topology and vhosts. A queue that has been sent messages meanwhile
 * stays. So does a delayed exchange that holds some, with all that leads them on to their queues,
 * and a vhost that has either. Each deletion checks that itself, since clients publish between any
 * two steps. */
#pragma once

#include "admin/http/call.h"

/* Undoes the plan that is the call's body, and refuses the call with the reason of `failed`. */
void import_undo(struct call *call, const json_t *failed);
