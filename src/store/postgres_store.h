/* The store that keeps durable state in PostgreSQL: the root that puts its parts together. */
#pragma once

#include "broker/storage.h"
#include "store/catalog/bootstrap.h"

/* The main lane, and the extra lanes. */
enum { MOST_PUBLISH_LANES = 16 };

struct event_base;
struct fine_clock;
struct postgres_store;

/* All by which a store reaches the world, besides the broker. */
struct store_io {
    struct pg_connection *connections[ROLE_COUNT];             /* the heartbeat's may be NULL */
    struct pg_connection *extra_maint;                         /* closed */
    struct pg_connection *indexer;                             /* closed */
    struct pg_connection *search;                              /* closed */
    struct pg_connection *extra_lanes[MOST_PUBLISH_LANES - 1]; /* closed */
    size_t extra_lane_count;
    struct fine_clock *fine_clock;
    struct membership membership;
    int64_t txid;       /* of a transaction of this server that has committed */
    int64_t timeout_ms; /* after which a silent connection counts as lost */
};

/* Takes over all of `io`. Becomes the store of `journal`, with no vhost yet. */
struct postgres_store *postgres_store_create(const struct store_io *io, struct journal *journal);

/* The same with the connections of `bootstrap`, which has run. Borrows its conninfo. */
struct postgres_store *postgres_store_open(struct bootstrap *bootstrap, int64_t timeout_ms,
                                           size_t publish_lanes, struct event_base *base,
                                           struct journal *journal);

/* Ends a loop turn: starts the work that has come up in it. */
void postgres_store_flush(struct postgres_store *store);

bool postgres_store_is_healthy(const struct postgres_store *store);

/* Whether PostgreSQL has said nothing for longer than it ever does while it works, also to an idle
 * store. That shows a frozen database long before a connection is given up. */
bool postgres_store_is_silent(const struct postgres_store *store);

/* These two are for the main database. No other server takes this one's vhosts before the lease
 * ends. A refresh has the configuration read now. */
int64_t postgres_store_lease(const struct postgres_store *store);
void postgres_store_refresh(struct postgres_store *store);

/* These two are for a vhost's own database; see lease_sign_renew. The term is the latest that the
 * database is known to have, or 0. */
void postgres_store_show_lease(struct postgres_store *store, int64_t lease, int64_t term,
                               int64_t latest_term);
int64_t postgres_store_recorded_term(const struct postgres_store *store);

/* While in doubt, the journal is stalled, so nothing is delivered that another server may be. */
void postgres_store_set_doubt(struct postgres_store *store, bool is_in_doubt);

/* On a later loop turn, creates those of the vhosts that are this server's. The broker has none of
 * them. Each takes clients once its events are counted. */
bool postgres_store_can_load(const struct postgres_store *store);
void postgres_store_load(struct postgres_store *store, const json_t *names);

/* Whether it has nothing to write. */
bool postgres_store_is_at_rest(const struct postgres_store *store);

/* Offers a vhost to the other servers. It was unloaded with all saved. */
void postgres_store_give_up(struct postgres_store *store, struct bytes vhost);

/* Why it cannot go on, or NULL. */
const struct problem *postgres_store_failure(const struct postgres_store *store);

/* Has all that is left committed and saved, and then the stop recorded as clean, which
 * passes its vhosts on. */
void postgres_store_stop(struct postgres_store *store);
bool postgres_store_has_stopped(const struct postgres_store *store);

/* Fails what is not committed, and leaves the journal stalled. Accepts NULL. */
void postgres_store_close(struct postgres_store *store);
