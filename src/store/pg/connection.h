/* All that the rest of the store knows of a connection to PostgreSQL. It never blocks, and comes
 * back by itself when it is lost. A request is one transaction: any number of pg_send, then
 * pg_commit. Only one that sends `begin` leaves its transaction open for the next. */
#pragma once

#include <assert.h>

#include "base/log.h"
#include "store/pg/values.h"

enum failure_kind {
    FAILURE_LOST,      /* the connection went, and the transaction may have committed */
    FAILURE_TRANSIENT, /* rolled back for a cause that may pass: a lock, a full disk */
    FAILURE_PERMANENT, /* rolled back, and would be again */
};

enum failure_cause {
    CAUSE_OTHER,
    CAUSE_LOCK,            /* another transaction holds one */
    CAUSE_FULL_LOCK_TABLE, /* which this transaction may have filled, or others */
};

struct failure {
    enum failure_kind kind;
    struct problem problem;
    enum failure_cause cause;
    size_t statement; /* how many of the request's had succeeded */
};

/* `failure` is NULL for a commit, and then `results` has one for each statement. Runs on a later
 * loop turn, in the order of the requests. It may make new requests if the connection is up. */
typedef void request_done_fn(void *context, PGresult *const *results,
                             const struct failure *failure);

/* Which backend a connection has, or last had. */
struct backend {
    int64_t pid;
    int64_t start; /* as a raw timestamptz */
};

/* Who a server is in one database. */
struct membership {
    int64_t node;
    int64_t timeline;
};

struct pg_events {
    /* It has come up, or has gone down and failed its requests. */
    void (*changed)(void *context);

    /* Its node is no member of the database any more: `verdict` is "promoted", "restarted" or
     * "evicted". */
    void (*refused)(void *context, const char *verdict);
    void *context;
};

struct pg_connection;

struct pg_methods {
    void (*send)(struct pg_connection *connection, const char *statement,
                 const struct parameters *parameters);
    void (*commit)(struct pg_connection *connection, request_done_fn *done, void *context);

    /* Drops the connection on a later loop turn, and connects again. */
    void (*reconnect)(struct pg_connection *connection);

    /* Changes to a new backend now, which is no outage. Only while it is up and has no request, and
     * not from inside a request's callback. */
    void (*renew)(struct pg_connection *connection);

    /* Has one that is closed come up on a later loop turn. */
    void (*open)(struct pg_connection *connection);

    /* Fails the requests that are under way, and stays down. It reports no event afterwards. */
    void (*close)(struct pg_connection *connection);

    /* Only after `close`. */
    void (*destroy)(struct pg_connection *connection);
};

struct pg_connection {
    const struct pg_methods *methods;
    struct pg_events events; /* for its user to set, before the next loop turn */
    bool is_up;
    bool is_renewing;    /* and so not up, for a moment */
    bool wants_renewal;  /* its user should leave a gap between requests */
    size_t requests;     /* under way; 0 while it is down */
    int64_t answered_at; /* when it last came up, or had input */
    struct backend backend;
};

/* `statement` is a name from sql/statements/. Frees `parameters`, which may be NULL. */
static inline void pg_send(struct pg_connection *connection, const char *statement,
                           struct parameters *parameters)
{
    assert(connection->is_up);
    struct parameters none = {0};
    connection->methods->send(connection, statement, parameters ? parameters : &none);
    if (parameters)
        parameters_free(parameters);
}

static inline void pg_commit(struct pg_connection *connection, request_done_fn *done, void *context)
{
    assert(connection->is_up);
    connection->methods->commit(connection, done, context);
}
