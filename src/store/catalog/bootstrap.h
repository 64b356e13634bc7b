/* The blocking part of opening a store: connect, install, and become a node of the database. It
 * touches nothing but its arguments, so any thread may run it. */
#pragma once

#include "store/catalog/first_user.h"
#include "store/catalog/tenant.h"
#include "store/pg/connect.h"

enum role {
    ROLE_WRITER, /* the main lane, and then the side lanes in the order of enum lane_name */
    ROLE_CATALOG_WRITER,
    ROLE_LARGE_WRITER,
    ROLE_RETRY_WRITER,
    ROLE_READER,
    ROLE_LONG_READER,
    ROLE_WATCHER,
    ROLE_TICKER, /* the last that messages depend on */
    ROLE_MAINTENANCE,
    ROLE_REPORTS,
    ROLE_HEARTBEAT, /* only to the main database */
    ROLE_COUNT
};

extern const struct pg_role roles[ROLE_COUNT];

struct bootstrap {
    /* Given, and borrowed. */
    const char *conninfo;
    const char *node_name;
    const char *host; /* where other servers reach this one; empty for what PostgreSQL sees */
    uint16_t port;
    bool uses_tls;
    int64_t timeout_ms; /* for a silent connection */
    struct first_user first_user;

    /* Given only to open a database that belongs to one vhost. */
    struct bytes vhost;
    struct tenant_claim claim;

    /* Found. */
    PGconn *connections[ROLE_COUNT];
    struct membership membership;
    int64_t txid; /* of the transaction that made this server a node */
    uint8_t secret[SECRET_SIZE];
    int64_t found_term; /* in a vhost's own database, before this server took it */
    bool is_from_copy;  /* that database follows another main one, and was left alone */
    struct problem problem;
    bool has_given_up_waiting; /* for a lock or an answer, so another run may succeed */
    bool is_outdated;          /* the schema is not for this release, so no other run can */
    int doublings;             /* of the timeout, so that work that is only long gets done */
};

/* After a failure it has no connections, and `problem` says why. */
bool bootstrap_run(struct bootstrap *bootstrap);

/* Closes the connections of one that succeeded and is not given to a store. */
void bootstrap_abandon(struct bootstrap *bootstrap);

/* Whether a vhost could be given that database. */
bool bootstrap_probe(const char *conninfo, int64_t timeout_ms, struct problem *problem);
