/* Queries on a connection in libpq's ordinary mode. They block, so they are not for the event loop
 * once the ports are open. An error that SQL raises with SQLSTATE 55000 or 55006 and a hint is a
 * refusal: its message and its hint become the cause and the remedy. */
#pragma once

#include "base/log.h"
#include "store/pg/values.h"

struct blocking {
    PGconn *connection; /* borrowed */
    int64_t timeout_ms; /* for a silent one, which is of no use afterwards */
    bool has_met_silence;
    bool has_met_lock;         /* a statement failed for one that another transaction holds */
    bool has_met_newer_schema; /* so no later try by this release can succeed */
    bool has_created_schema;   /* in the transaction that is open */
};

/* Runs a named statement, and frees `parameters`, which may be NULL. The caller clears the result.
 * NULL on failure. */
PGresult *blocking_query(struct blocking *session, const char *statement,
                         struct parameters *parameters, struct problem *problem);

/* The same, for a statement whose result is of no interest. */
bool blocking_run(struct blocking *session, const char *statement, struct parameters *parameters,
                  struct problem *problem);

/* The same, for one that gives a boolean or a number that is not negative. No row is 0, and a
 * failure -1. */
int64_t blocking_number(struct blocking *session, const char *statement,
                        struct parameters *parameters, struct problem *problem);

bool blocking_script(struct blocking *session, const char *script, struct problem *problem);

/* The last result of what was sent, or the first that failed. NULL after a silence. */
PGresult *blocking_result(struct blocking *session);
