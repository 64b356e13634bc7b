/* Makes the vhosts that this server has loaded those that the configuration gives it. */
#pragma once

#include "cluster/state.h"

/* Sets `is_settling`. */
void placement_review(struct cluster *cluster);

/* Hands one vhost that is at rest to a server that has fewer. */
void placement_rebalance(struct cluster *cluster);
