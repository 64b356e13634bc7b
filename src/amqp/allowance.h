/* Bounds the input that connections hold and the broker has not taken: bodies that are arriving,
 * and publishes that wait. While that fills an eighth of the memory limit, connections that hold
 * more than a little are not read, except for one at a time that finishes its messages. */
#pragma once

#include "base/list.h"
#include "base/timer.h"

struct connection;

struct allowance {
    size_t held;
    struct list paused; /* until there is room, or their own publishes go through */
    struct list queued; /* for the turn */
    struct connection *turn;
    size_t progress; /* bytes from the one that has the turn, since the last check */
    bool is_excused; /* we have held that one back since then */
    struct timer check_timer;
};

/* One connection's part. */
struct holding {
    struct list link;
    size_t deferred; /* frames that wait in channels */
    size_t arrived;  /* of messages that are not whole yet */
    size_t declared; /* the size that those will have */
    size_t blocked;  /* whole messages that wait to be published */
    size_t counted;  /* in the allowance */
    bool is_held_back;
};

void allowance_init(struct allowance *allowance);

void allowance_note_input(struct connection *connection, size_t size);

/* Counts what the connection holds now, and sets `is_held_back`. */
void allowance_review(struct connection *connection);

/* For a connection that is being destroyed, and holds nothing any more. */
void allowance_leave(struct connection *connection);

/* So that a read which ends one message brings only a little of the next. */
bool allowance_wants_small_reads(const struct connection *connection);
