/* This server as one of those that share a database, even if it is the only one: it serves the
 * vhosts that it is given, and passes on what concerns the others. See docs/clustering.md. */
#pragma once

#include "net/link.h"

struct cluster;

/* Its strings are borrowed. */
struct cluster_settings {
    const char *conninfo;
    int64_t patience_ms;
    const char *node_name;
    const char *host; /* numeric; empty for the address that PostgreSQL sees */
    uint16_t port;
    bool uses_tls;
};

/* Blocks until the main database is entered. NULL on failure. */
struct cluster *cluster_join(const struct cluster_settings *settings, struct links *links,
                             struct problem *problem);

/* Ends a loop turn: starts the work that has gathered. */
void cluster_flush(struct cluster *cluster);

/* False for a moment after this server was frozen, when what it is about to write may be stale. */
bool cluster_lets_write(const struct cluster *cluster);

/* Whether it has the configuration, and has started the vhosts that it can. */
bool cluster_is_ready(const struct cluster *cluster);
bool cluster_is_healthy(const struct cluster *cluster);

/* Why it has last lost its place, or NULL. It joins again by itself. */
const struct problem *cluster_failure(const struct cluster *cluster);

/* For a broker that is `stopping`. Has the owners close the connections that it relays. */
void cluster_announce_leaving(struct cluster *cluster);
bool cluster_has_relays(const struct cluster *cluster);

/* Has all saved, and its vhosts passed on. It has left in vain if it ends with a failure. */
void cluster_leave(struct cluster *cluster);
bool cluster_has_left(const struct cluster *cluster);

/* Destroys the vhosts too. The links must be closed. Accepts NULL. */
void cluster_destroy(struct cluster *cluster);
