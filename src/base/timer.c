#include "base/timer.h"

#include "base/memory.h"

/* The two readings are rounded, and the process may be held up between them. */
int64_t clock_to_wall_time(struct clock *clock, int64_t time)
{
    int64_t before = clock->read(clock->context);
    int64_t wall = clock_wall_time(clock);
    int64_t after = clock->read(clock->context);
    if (clock->wall_ahead > wall - before + 2 || clock->wall_ahead < wall - after - 2)
        clock->wall_ahead = wall - before;
    return time + clock->wall_ahead;
}

void timer_set(struct clock *clock, struct timer *timer, int64_t due)
{
    heap_remove(&clock->timers, &timer->due);
    timer->due.key = due;
    if (due != NEVER)
        heap_add(&clock->timers, &timer->due);
}

void timer_set_by(struct clock *clock, struct timer *timer, int64_t due)
{
    if (!timer->due.slot || due < timer->due.key)
        timer_set(clock, timer, due);
}

void clock_fire_timers(struct clock *clock)
{
    while (clock_next_deadline(clock) <= clock->now) {
        struct timer *timer = CONTAINER_OF(heap_least(&clock->timers), struct timer, due);
        timer_cancel(clock, timer);
        timer->fire(timer);
    }
}

int64_t clock_next_deadline(const struct clock *clock)
{
    const struct heap_node *first = heap_least(&clock->timers);
    return first ? first->key : NEVER;
}
