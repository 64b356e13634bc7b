/* What is done on a blocking connection before the server listens. */
#pragma once

#include "base/log.h"
#include "store/values.h"

struct postgres_store;

/* Runs a named statement, and frees `parameters`, which may be NULL. The caller clears the result.
 * NULL on failure. */
PGresult *startup_query(PGconn *connection, const char *statement, struct parameters *parameters,
                        struct problem *problem);

/* Checks the database, takes the server's lock, and installs or upgrades what we keep there. */
bool install(PGconn *connection, struct problem *problem);

/* Records the start, and fills the broker from the catalog. */
bool load(PGconn *connection, struct postgres_store *store, struct problem *problem);
