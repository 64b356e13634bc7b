/* The shovels of the vhosts that this server owns: a worker for each parameter. */
#pragma once

#include "supervisor/shovels/worker.h"

struct shovels {
    struct service service;
    struct supervisor *supervisor;
    struct map workers;   /* struct shovel_worker */
    int64_t seen_version; /* of the configuration */
    uint64_t forwarded;   /* by the workers that are gone */
};

/* Adds itself to the supervisor. It is the caller's memory, and is empty once that has ended. */
void shovels_init(struct shovels *shovels, struct supervisor *supervisor);

/* Stops the shovel and starts it afresh. False if this server has none of that name. */
bool shovels_restart(struct shovels *shovels, struct bytes vhost, struct bytes name);
