/* Converts between the broker's time and what is stored, with no I/O. All stored times come from
 * PostgreSQL's clock, the only one that every server and SQL sender shares. *Steady* time is that
 * clock less the steps that servers have seen it make.
 *
 * A reading places the clock only between its request and its answer. Each conversion takes the
 * bound by which nothing expires or falls due early. */
#pragma once

#include "base/timer.h"
#include "store/pg/values.h"

enum { MOST_CLOCK_STEPS = 32 };

/* A row of pgque_amqp.clock_step. */
struct clock_step {
    int64_t id;
    int64_t size;
    int64_t total;
    int64_t first_txid;
    int64_t first_time;
};

struct clock_reading {
    int64_t time; /* PostgreSQL's */
    int64_t next_txid;
    int64_t asked_at;
    int64_t answered_at;
};

/* Starts with all but `broker_clock` zero. */
struct database_clock {
    const struct clock *broker_clock;
    bool is_known;       /* nothing may be converted before */
    int64_t least_ahead; /* how far steady time is ahead of the broker's */
    int64_t most_ahead;
    int64_t least_present; /* the present as it was stored just before the last reading */
    struct clock_reading last;
    size_t recorded; /* how many of `steps` the database has */
    bool has_unrecorded;
    struct clock_step steps[MOST_CLOCK_STEPS + 1]; /* the oldest first */
};

/* `recorded` has the five numbers of each row of pgque_amqp.clock_step, in order. */
void database_clock_note(struct database_clock *clock, struct clock_reading reading,
                         struct integers recorded);

/* The step that the database has yet to be told of, or NULL. Conversions allow for it already. */
const struct clock_step *database_clock_unrecorded(const struct database_clock *clock);

/* Between a time of the broker's and an `ev_time`. No event is younger than the present. */
int64_t event_time_to_stored(const struct database_clock *clock, int64_t time);
int64_t event_time_from_stored(const struct database_clock *clock, int64_t stored, int64_t txid);
int64_t event_time_to_steady(const struct database_clock *clock, int64_t stored, int64_t txid);

/* Between a time of the broker's and a `due_ms`, which is steady time. A closer reading never takes
 * the stored present back, so equal delays fall due in the order in which they began. */
int64_t due_time_to_stored(const struct database_clock *clock, int64_t time);

/* What steady time is when the clock, as it is set now, shows `time`. */
int64_t steady_time_of(const struct database_clock *clock, int64_t time);

/* The latest `due_ms` that has surely come at `time`. */
int64_t due_time_reached(const struct database_clock *clock, int64_t time);

/* The reverse of that. NEVER stays as it is. */
int64_t due_time_from_stored(const struct database_clock *clock, int64_t stored);
