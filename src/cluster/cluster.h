/* This server as one of those that share a database, even if it is the only one: it serves the
 * vhosts that it is given, and passes on what concerns the others. See docs/clustering.md. */
#pragma once

#include "cluster/settings.h"
#include "net/link.h"

struct api;
struct cluster;

/* Starts to open the main database, which ends in cluster_has_joined or cluster_failure. Borrows
 * `links` and `api`, and sets their hooks for the cluster. */
struct cluster *cluster_join(const struct cluster_settings *settings, struct links *links,
                             struct api *api);

bool cluster_has_joined(const struct cluster *cluster);

/* Whether its first try to join has failed for a cause that may pass. It goes on trying. */
bool cluster_is_waiting(const struct cluster *cluster);

/* Ends a loop turn: starts the work that has gathered. */
void cluster_flush(struct cluster *cluster);

/* False for a moment after this server was frozen, when what it is about to write may be stale. */
bool cluster_lets_write(const struct cluster *cluster);

/* Whether it has the configuration, and has started the vhosts that it can. */
bool cluster_is_ready(const struct cluster *cluster);
bool cluster_is_healthy(const struct cluster *cluster);

/* Whether no other server can have taken its vhosts. */
bool cluster_holds_lease(const struct cluster *cluster);

/* Whether the main database is known to be no copy, so that shovels and federation may dial. */
bool cluster_may_dial(const struct cluster *cluster);

/* Why it was last evicted or failed to join, or NULL. After an eviction it joins again. */
const struct problem *cluster_failure(const struct cluster *cluster);

/* Why this release can no longer serve its databases and must stop, or NULL. */
const struct problem *cluster_outdated(const struct cluster *cluster);

/* For a broker that is `stopping`. Has the owners close the connections that it relays. */
void cluster_announce_leaving(struct cluster *cluster);
bool cluster_has_relays(const struct cluster *cluster);

/* Starts the last save, and hands over its vhosts. Once it has left, cluster_failure tells whether
 * the save failed. */
void cluster_leave(struct cluster *cluster);
bool cluster_has_left(const struct cluster *cluster);

/* Destroys the vhosts too. The links must be closed. Accepts NULL. */
void cluster_destroy(struct cluster *cluster);
