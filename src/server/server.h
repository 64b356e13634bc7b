/* The root of a server: puts the parts together, and runs them from start to stop. */
#pragma once

#include "server/settings.h"

/* The ports open last, when the server is ready. This tries them first, so that a taken one is
 * reported at once, and before a database has been created. */
bool server_check(const struct server_settings *settings, struct problem *problem);

/* Runs until SIGTERM or SIGINT. Call it from the main thread. On false, the caller prints
 * `problem`. */
bool server_run(const struct server_settings *settings, struct problem *problem);
