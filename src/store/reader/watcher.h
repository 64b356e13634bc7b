/* Notices events that SQL sends. It polls the snapshot, which is cheap. Only when a transaction
 * that is not ours has ended does it read the queues' sequences, but for those that a send signal
 * vouches for. Only a queue whose sequence gave out ids that we have not seen is counted. While
 * nothing commits, a poll waits inside PostgreSQL. */
#pragma once

#include "store/pgque/queue_mode.h"
#include "store/pgque/sequence.h"
#include "store/reader/clock_readings.h"
#include "store/reader/delayed.h"

struct watcher;

struct watcher_setup {
    struct store_context *context;
    struct pg_connection *connection;
    struct pg_connection *for_triggers;
    struct modes *modes;
    struct sequences *sequences;
    struct delayed *delayed;
    struct clock_readings *clock_readings;
    int64_t timeout_ms; /* no poll takes longer than a quarter of it */
};

struct watcher *watcher_create(const struct watcher_setup *setup);
void watcher_destroy(struct watcher *watcher);

/* A snapshot may show the main lane's transaction before we have heard of its commit. So none is
 * used from the time that one is sent until its results have been applied. */
void watcher_hold(struct watcher *watcher);
void watcher_release(struct watcher *watcher);

/* Forgets all that is known about transactions and sequences. */
void watcher_start_over(struct watcher *watcher);

/* The first read of a sequence is slow, so it is done before a delivery has to wait for it. */
void watcher_note_new_queue(struct watcher *watcher);

/* While true, no poll waits inside PostgreSQL. */
void watcher_set_hurried(struct watcher *watcher, bool is_hurried);

/* Has all sequences read after the next snapshot. Returns a number, never 0, for the other. */
uint64_t watcher_read_all(struct watcher *watcher);
bool watcher_has_read_all(const struct watcher *watcher, uint64_t number);
