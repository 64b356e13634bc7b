/* Health checks. None waits for the database. */
#pragma once

#include "admin/http/route.h"

extern const struct api_route health_routes[];

/* Never fails: an answer shows that the event loop turns. */
void health_check_liveness(struct call *call);

/* Fails while the database is unavailable, or the server is starting or stopping. */
void health_check_service(struct call *call);

/* Fails then too, and while publishers are blocked for lack of memory. */
void health_check_alarms(struct call *call);
