/* A database in which this server keeps vhosts: the main one, or one vhost's own. */
#pragma once

#include "base/map.h"
#include "base/thread.h"
#include "broker/journal.h"
#include "cluster/settings.h"
#include "store/postgres_store.h"

/* Of the main database, since this server started. */
enum first_opening { OPENING_BEGUN, OPENING_WAITS, OPENING_FAILED, OPENING_DONE };

/* This server's databases, and what they share. */
struct database_set {
    enum first_opening first_opening;
    struct cluster_settings settings;
    struct broker *broker;
    struct event_base *base;
    struct database *main;
    struct map own;              /* those that vhosts have for themselves, by vhost */
    uint8_t secret[SECRET_SIZE]; /* the main database's */
    /* As they were before this server last joined again. An asynchronous standby may lack their
     * terms. */
    json_t *former_placements;
    bool is_in_doubt;        /* the lease has run out, so this server may have been evicted */
    struct problem outdated; /* why this release must stop, or empty */
    void (*opened)(struct database_set *set); /* one of them has been given a store */
};

struct database {
    struct map_node node;
    struct database_set *set;
    struct thread *opener;      /* or NULL */
    struct bootstrap bootstrap; /* the opener's, while there is one */
    bool is_bootstrapped;
    bool may_wait; /* for a PostgreSQL that is not up, so the opener sets `is_away` */
    bool is_away;
    bool has_tried;
    bool is_stopping;
    bool is_from_copy; /* as the opener has found, so it is not tried again */
    int64_t retry_at;
    int64_t reported_at;
    struct postgres_store *store; /* NULL until it is open */
    struct journal *journal;
    struct journal own_journal;
};

struct database *database_create_main(struct database_set *set);

/* For an item of the configuration's placements. */
struct database *database_create_own(struct database_set *set, const json_t *placement);

/* On a thread of its own, if it has no store and has not just tried. */
void database_open_soon(struct database *database);

/* Drops the store and its vhosts, and saves nothing. Their clients are told `reason`. */
void database_close(struct database *database, const char *reason);

/* It is closed. This does not wait for its opener. */
void database_destroy(struct database *database);
