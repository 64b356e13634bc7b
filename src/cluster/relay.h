/* Copies bytes between a client and the server that owns its vhost. */
#pragma once

#include "cluster/state.h"
#include "net/wire.h"

/* Takes over the connection's socket, and `owner`, which has accepted the client. */
void relay_start(struct cluster *cluster, struct connection *connection, struct wire *owner,
                 int64_t node);

/* Ends the relays to servers that are gone. */
void relays_review(struct cluster *cluster);
void relays_free(struct cluster *cluster);
