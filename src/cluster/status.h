/* Says which servers and databases are down. Each server answers from memory, so that this works
 * when nothing else does. */
#pragma once

#include "admin/http/call.h"
#include "cluster/node_rpc.h"

/* The `report_status` of struct forwarder. */
void status_report(struct call *call);

/* The other side: tells another server how this one is. */
void status_answer(struct cluster *cluster, struct node_rpc *rpc);

/* After a change of the configuration: remembers the servers that have gone from it. */
void status_review(struct cluster *cluster);

/* Answers the calls that wait for other servers with what is known. */
void status_free(struct cluster *cluster);
