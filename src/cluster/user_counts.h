/* A user's limits hold for all servers together, so each tells the others how many connections and
 * channels it has of the users that have limits. Nothing waits for that, and nothing is sent while
 * no user has any. */
#pragma once

#include "cluster/node_rpc.h"

/* After a change to the configuration, which has the servers and the limits. */
void user_counts_review(struct cluster *cluster);

/* At the end of each loop turn. */
void user_counts_flush(struct cluster *cluster);

/* For a request of the kind "user_counts". */
void user_counts_answer(struct cluster *cluster, struct node_rpc *rpc, json_t *request);

void user_counts_free(struct cluster *cluster);
