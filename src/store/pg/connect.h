/* Opens connections to PostgreSQL, with our defaults. Their notices go to the log. All of it
 * blocks, as only libpq's blocking call gives each host its connect_timeout, and even the other one
 * looks up names and reads files. */
#pragma once

#include "store/pg/connection.h"

/* What a connection is for. */
struct pg_role {
    const char *name; /* in the log; up to any "-", that of its file in sql/statements/ */
    const char *application_name; /* in pg_stat_activity, where operators' queries rely on it */
    const char *lock_timeout;     /* as PostgreSQL spells it */
};

/* One address of one host, in libpq's words. All empty stands for none. */
struct pg_address {
    char host[256];
    char hostaddr[64];
    char port[16];
};

/* Accepts NULL, and does not block. */
struct pg_address pg_address_of(const PGconn *connection);

/* Once, before there are other threads: it sets variables of libpq's environment. */
void pg_set_defaults(void);

/* Whether libpq can read what the user gave as `setting`. Its own message would quote it, password
 * and all. */
bool pg_check_conninfo(const char *conninfo, const char *setting, struct problem *problem);

/* The connection is in libpq's ordinary mode. NULL on failure, with the cause alone in `problem`.
 * `known`, unless it is empty, is tried first: that spares looking up its name again, and waiting
 * for silent hosts that come before it. */
PGconn *pg_connect(const char *conninfo, const char *application_name,
                   const struct pg_address *known, struct problem *problem);

/* Whether a failure with the message `cause` is of a PostgreSQL that is not up, so that waiting may
 * mend it. It may connect again to find out. */
bool pg_is_away(const char *conninfo, const char *cause);

/* Replaces the settings that the session began with. Through a pooler in transaction mode, that
 * would change the sessions of others. */
bool pg_apply_settings(PGconn *connection, struct problem *problem);

/* For the statement `configure`, which also ends the backend that the role had before. */
void parameters_to_configure(struct parameters *parameters, const char *lock_timeout,
                             struct backend former);
