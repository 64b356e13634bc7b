#include "base/timer.h"

#include "base/memory.h"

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
