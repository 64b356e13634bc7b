/* A PostgreSQL of the server's own, run as a child process in the data directory. */
#pragma once

#include <stdbool.h>

#include "base/log.h"

struct private_postgres;

/* Whether a server has created its database in `data_dir`. Changes nothing. Also true when this
 * user may not look, so that starting it gives the reason. */
bool private_postgres_exists(const char *data_dir);

/* Removes libpq's PG* variables from this process's environment, as they describe some other
 * database. */
void private_postgres_forget_environment(void);

/* Blocks until PostgreSQL accepts connections, creating it on first use; or returns NULL. Calls
 * private_postgres_forget_environment. PostgreSQL shuts down when the calling thread ends, so call
 * all of this from the main thread. */
struct private_postgres *private_postgres_start(const char *data_dir, struct problem *problem);

/* Holds no password. Valid until private_postgres_stop, and the same after a revival. */
const char *private_postgres_conninfo(const struct private_postgres *postgres);

/* Logs how to go on to a newer major version of PostgreSQL, if one is installed. */
void private_postgres_suggest_upgrade(const struct private_postgres *postgres);

/* Starts PostgreSQL again if it has died, without waiting for it. */
void private_postgres_revive(struct private_postgres *postgres);

/* Does a fast shutdown, waits for it, and frees `postgres`. Accepts NULL. */
void private_postgres_stop(struct private_postgres *postgres);
