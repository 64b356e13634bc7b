/* Commits the broker's changes and saves the queues' cursors, in lanes: what is short goes on the
 * main lane, where all that arrived during one transaction forms the next, and what may be slow
 * goes on a side lane. Extra lanes share the main lane's work while that is too much. It reaches
 * PostgreSQL and the time only through `struct writer_setup`. */
#pragma once

#include "store/reader/watcher.h"
#include "store/writer/extra_lanes.h"
#include "store/writer/fine_clock.h"
#include "store/writer/save_schedule.h"

enum lane_name {
    MAIN_LANE,
    CATALOG_LANE, /* definitions, and changes of mode */
    LARGE_LANE,   /* large messages, wide fan-outs, and copying forward */
    RETRY_LANE,   /* whatever has met a lock */
    LANE_COUNT
};

/* All borrowed. */
struct writer_setup {
    struct store_context *context;
    struct pg_connection *connections[LANE_COUNT];
    const char *roles[LANE_COUNT];
    struct pg_connection *const *extra_connections; /* closed; the writer opens them */
    size_t extra_count;
    struct pg_connection *ticker;
    struct fine_clock *fine_clock;
    struct watcher *watcher;
    struct delayed *delayed;
    struct modes *modes;
    struct save_schedule *saves;
};

struct writer;

struct writer *writer_create(const struct writer_setup *setup);

/* Fails what is not yet committed. The connections must be closed. */
void writer_destroy(struct writer *writer);

/* Whether it has no change to commit. */
bool writer_is_at_rest(const struct writer *writer);

/* While it is, what others send on the main lane's connection may be rolled back with it. */
bool writer_is_amid_transaction(const struct writer *writer);

/* Whether the clean stop may be recorded already, which takes the server off the database's list.
 */
bool writer_may_have_stopped(const struct writer *writer);

/* Whether it surely is. */
bool writer_has_stopped(const struct writer *writer);

void writer_submit(struct writer *writer, struct change *change);

/* Starts a transaction on each lane that is free and has work. */
void writer_flush(struct writer *writer);

/* Once a loop turn; see extra_lanes_fit_connections. */
void writer_fit_connections(struct writer *writer, bool may_connect);

/* To be called when a connection may have come or gone. */
void writer_review_connections(struct writer *writer);
