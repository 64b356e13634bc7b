/* PgQue's maintenance: both steps of rotation, retries, and dropping the queues that we no longer
 * need. Each round asks PostgreSQL which tasks are due, and runs each in a transaction of its own.
 */
#pragma once

#include "store/maintenance/extra_maint.h"
#include "store/maintenance/ticker.h"

struct maintenance;

struct maintenance *maintenance_create(struct store_context *context,
                                       struct pg_connection *connection,
                                       const struct ticker *ticker, struct extra_maint *extra);
void maintenance_destroy(struct maintenance *maintenance);

/* Its PgQue queue may now be one to drop, which a round will soon see to. */
void maintenance_note_closed_queue(struct maintenance *maintenance);
