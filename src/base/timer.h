/* Timers on a clock that is handed in. It counts milliseconds from long ago, and never steps. */
#pragma once

#include <stdbool.h>

#include "base/heap.h"

#define NEVER INT64_MAX

static inline int64_t lesser(int64_t one, int64_t other)
{
    return one < other ? one : other;
}

static inline int64_t greater(int64_t one, int64_t other)
{
    return one > other ? one : other;
}

struct clock {
    int64_t (*read)(void *context);
    int64_t (*read_wall)(void *context); /* since 1970; may step, so only for people to read */
    void *context;
    int64_t now; /* as last read, so that one step of work happens at one time */
    struct heap timers;
    int64_t wall_ahead; /* for clock_to_wall_time */
};

/* Whatever starts work from the event loop calls this first. */
static inline int64_t clock_refresh(struct clock *clock)
{
    return clock->now = clock->read(clock->context);
}

static inline int64_t clock_wall_time(const struct clock *clock)
{
    return clock->read_wall(clock->context);
}

/* Gives the same for the same `time` until the wall clock steps. */
int64_t clock_to_wall_time(struct clock *clock, int64_t time);

struct timer {
    struct heap_node due;
    void (*fire)(struct timer *timer);
};

/* Replaces any earlier setting. NEVER cancels. */
void timer_set(struct clock *clock, struct timer *timer, int64_t due);

/* Sets the timer unless it is already set to fire no later than `due`. */
void timer_set_by(struct clock *clock, struct timer *timer, int64_t due);

static inline void timer_cancel(struct clock *clock, struct timer *timer)
{
    timer_set(clock, timer, NEVER);
}

static inline bool timer_is_set(const struct timer *timer)
{
    return timer->due.slot != 0;
}

/* Fires each timer that is due at clock->now. */
void clock_fire_timers(struct clock *clock);
int64_t clock_next_deadline(const struct clock *clock);
