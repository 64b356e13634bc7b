/* Takes this server's events to the one that has the default vhost, at most once each. That server
 * tells the others when amq.rabbitmq.event gets its first binding, and says in its answers when it
 * has none, so that no events are made or sent while nobody listens. */
#pragma once

#include "cluster/node_rpc.h"

/* Call once in each loop turn. */
void event_relay_flush(struct cluster *cluster);

/* For a request of the kind "events". */
void event_relay_answer(struct cluster *cluster, struct node_rpc *rpc, json_t *request);

void event_relay_start(struct cluster *cluster);
void event_relay_stop(struct cluster *cluster);
