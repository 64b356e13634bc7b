/* How many messages wait at each delaying exchange. Only the database knows, as SQL and earlier
 * owners add to them too, so they are counted there for each call that shows them. */
#pragma once

#include "admin/http/call.h"

/* Sets `delayed` in each delaying exchange of the vhosts that the call covers, and then runs
 * `then`: at once if there is none. The count is unknown if the database fails or takes over 2 s. A
 * vhost may have left this server meanwhile. */
void delayed_counts_refresh(struct call *call, void (*then)(struct call *call));
