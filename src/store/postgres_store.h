/* The store that keeps durable state in PostgreSQL. */
#pragma once

#include <event2/event.h>

#include "base/log.h"
#include "broker/broker.h"

struct postgres_store;

/* Blocks while it checks the database and fills `broker`, whose store it becomes. Borrows
 * `conninfo`. NULL on failure. */
struct postgres_store *postgres_store_open(const char *conninfo, int64_t patience_ms,
                                           struct event_base *base, struct broker *broker,
                                           struct problem *problem);

/* Ends a loop turn: starts the work that has gathered. */
void postgres_store_flush(struct postgres_store *store);

/* Whether it is connected, and has counted what it found at the start. */
bool postgres_store_is_ready(const struct postgres_store *store);
bool postgres_store_is_healthy(const struct postgres_store *store);

/* Why it cannot go on, or NULL. */
const struct problem *postgres_store_failure(const struct postgres_store *store);

/* Has all that is left committed and saved, and then the stop recorded as clean. */
void postgres_store_stop(struct postgres_store *store);
bool postgres_store_has_stopped(const struct postgres_store *store);

/* Before the broker is destroyed. Accepts NULL. */
void postgres_store_close(struct postgres_store *store);
