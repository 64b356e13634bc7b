/* Passes calls of the management API to the servers that can answer them, and joins the answers. */
#pragma once

#include "admin/http/forwarder.h"
#include "cluster/state.h"

extern const struct forwarder cluster_forwarder;

/* Refuses those that wait for other servers. */
void forwards_free(struct cluster *cluster);
