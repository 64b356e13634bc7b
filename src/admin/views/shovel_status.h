/* A shovel as /api/shovels shows it. */
#pragma once

#include "supervisor/shovels/worker.h"

/* "starting", "running", "blocked" or "terminated". */
const char *shovel_state_name(const struct shovel_worker *worker);

json_t *describe_shovel(const struct shovel_worker *worker);
