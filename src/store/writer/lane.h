/* One connection of the writer, with one transaction at a time, as a state machine.
 *
 * The main lane sends each transaction in one request, after any checks of keys, and only its loss
 * stalls the store. A side lane first learns its transaction's id, so that the watcher need not
 * wait for it, and then sends the statements in parts, so that no loop turn is long. An extra lane
 * is a side lane whose connection comes and goes, and need not come back after a loss. */
#pragma once

#include "store/reader/watcher.h"
#include "store/writer/fine_clock.h"
#include "store/writer/lane_count.h"
#include "store/writer/schedule.h"

#define EXTRA_LANE_ROLE "writer-extra"

enum lane_state {
    LANE_CONNECTING, /* for the first time */
    LANE_IDLE,       /* an extra lane also while it has no connection */
    LANE_BEGINNING,  /* a side lane asks for a transaction id */
    LANE_COMMITTING,
    LANE_BACKING_OFF, /* after a failure that may pass */

    /* The transaction has committed, and its events are still to be counted. Later messages would
     * overtake them. */
    LANE_AWAITING_COUNT,

    /* The connection was lost. A transaction that was under way may or may not have committed. */
    LANE_DISCONNECTED,
    LANE_RESUMING,        /* asks which it was */
    LANE_AWAITING_RESUME, /* as the old backend lives on, or the question failed */

    LANE_STOPPING, /* the main lane records the clean stop */
    LANE_STOPPED,
};

struct lane;

/* How a transaction has ended. */
struct lane_outcome {
    const struct lane *lane;
    bool has_committed;
    size_t messages; /* that it has committed */
    double seconds;
    struct lane_sample sample;
};

/* What the lanes of one writer share. All borrowed. */
struct lane_setup {
    struct store_context *context;
    struct schedule *schedule;
    struct fine_clock *fine_clock;
    struct watcher *watcher;
    struct delayed *delayed;
    struct pg_connection *ticker; /* on which an extra lane asks about a lost transaction */
    uint64_t serial;              /* of the latest transaction */
    void (*ended)(struct lane_setup *setup, const struct lane_outcome *outcome);
};

/* `main` is NULL for the main lane itself. `role` is the connection's. */
struct lane *lane_create(struct lane_setup *setup, struct pg_connection *connection,
                         const char *role, const struct lane *main);

struct lane *lane_create_extra(struct lane_setup *setup, struct pg_connection *connection,
                               const struct lane *main);

/* Puts back what it has. The connection must be closed. */
void lane_destroy(struct lane *lane);

enum lane_state lane_state(const struct lane *lane);

/* Whether it has no transaction, and could soon take one. */
bool lane_is_at_rest(const struct lane *lane);

/* Whether a statement that is sent on its connection now would become part of its transaction. */
bool lane_is_amid_transaction(const struct lane *lane);

/* Goes on with a recovery. Returns whether the lane can start a transaction now. */
bool lane_advance(struct lane *lane);

/* Takes changes of that class from the schedule, and returns whether it has sent any. */
bool lane_start(struct lane *lane, enum unit_class kind);

/* The same for ordinary work that so many free `lanes` share, this one among them. Only the main
 * lane takes the groups that are not UNIT_BULK. */
bool lane_start_share(struct lane *lane, size_t lanes);

/* Whether the transaction under way holds cursor tasks. */
bool lane_has_cursor_tasks(const struct lane *lane);

/* For the main lane, when nothing is left to commit. */
void lane_record_stop(struct lane *lane);

/* To be called when its connection may have come or gone. */
void lane_review_connection(struct lane *lane);
