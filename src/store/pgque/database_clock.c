#include "store/pgque/database_clock.h"

#include <assert.h>

enum {
    LARGEST_DRIFT_MS = 250, /* between two readings; more is a step */
    STEP_COLUMNS = 5,
};

/* The last of the first `count` steps. Before any, all its numbers are 0. */
static struct clock_step last_of(const struct database_clock *clock, size_t count)
{
    return count ? clock->steps[count - 1] : (struct clock_step){0};
}

static size_t step_count(const struct database_clock *clock)
{
    return clock->recorded + clock->has_unrecorded;
}

static void read_steps(struct database_clock *clock, struct integers numbers)
{
    size_t count = numbers.count / STEP_COLUMNS;
    clock->recorded = count < MOST_CLOCK_STEPS ? count : MOST_CLOCK_STEPS;
    for (size_t i = 0; i < clock->recorded; i++) {
        size_t at = (count - clock->recorded + i) * STEP_COLUMNS;
        clock->steps[i] = (struct clock_step){
            integer_at(numbers, at), integer_at(numbers, at + 1), integer_at(numbers, at + 2),
            integer_at(numbers, at + 3), integer_at(numbers, at + 4)};
    }
}

/* Both clocks are cut to whole milliseconds, which may hide one either way. */
static int64_t least_ahead(struct clock_reading reading, int64_t total)
{
    return reading.time - total - reading.answered_at - 1;
}

static int64_t most_ahead(struct clock_reading reading, int64_t total)
{
    return reading.time - total - reading.asked_at + 1;
}

/* Whether steps that add up to `total` explain the reading. */
static bool agrees(const struct database_clock *clock, struct clock_reading reading, int64_t total)
{
    return least_ahead(reading, total) <= clock->most_ahead + LARGEST_DRIFT_MS &&
           most_ahead(reading, total) >= clock->least_ahead - LARGEST_DRIFT_MS;
}

/* Keeps what this reading and the earlier ones all allow, after moving those as far as the clock
 * has drifted. */
static void narrow(struct database_clock *clock, struct clock_reading reading, int64_t total)
{
    int64_t least = least_ahead(reading, total);
    int64_t most = most_ahead(reading, total);
    if (clock->is_known && agrees(clock, reading, total)) {
        int64_t drift =
            greater(least - clock->most_ahead, 0) + lesser(most - clock->least_ahead, 0);
        least = greater(least, clock->least_ahead + drift);
        most = lesser(most, clock->most_ahead + drift);
        clock->least_present = due_time_to_stored(clock, clock->broker_clock->now);
    } else {
        clock->least_present = 0;
    }
    clock->least_ahead = least;
    clock->most_ahead = most;
    clock->is_known = true;
}

/* The step fell between the last reading and this one. An event of that span is taken for the
 * younger of the two that it might be. A crash of PostgreSQL can take transaction ids back. */
static struct clock_step step_before(const struct database_clock *clock,
                                     struct clock_reading reading, int64_t size)
{
    int64_t earliest_after = clock->last.time + size - LARGEST_DRIFT_MS;
    int64_t latest_before = reading.time - size + LARGEST_DRIFT_MS;
    return (struct clock_step){.first_txid = lesser(clock->last.next_txid, reading.next_txid),
                               .first_time = size > 0 ? greater(earliest_after, latest_before)
                                                      : earliest_after};
}

void database_clock_note(struct database_clock *clock, struct clock_reading reading,
                         struct integers recorded)
{
    struct clock_step former = last_of(clock, clock->recorded);
    struct clock_step step = clock->steps[clock->recorded];
    bool had_unrecorded = clock->has_unrecorded;
    read_steps(clock, recorded);
    struct clock_step newest = last_of(clock, clock->recorded);

    /* If another server records a step that this one did not see, the record holds. Otherwise the
     * two would undo each other's without end. */
    bool saw_none = !had_unrecorded && agrees(clock, reading, former.total);
    clock->has_unrecorded = clock->is_known && !saw_none && !agrees(clock, reading, newest.total);
    if (clock->has_unrecorded) {
        int64_t size = least_ahead(reading, newest.total) - clock->least_ahead;
        if (!had_unrecorded || newest.id != former.id)
            step = step_before(clock, reading, size);
        clock->steps[clock->recorded] = (struct clock_step){
            newest.id + 1, size, newest.total + size, step.first_txid, step.first_time};
    } else {
        narrow(clock, reading, newest.total);
    }
    clock->last = reading;
}

const struct clock_step *database_clock_unrecorded(const struct database_clock *clock)
{
    return clock->has_unrecorded ? &clock->steps[clock->recorded] : NULL;
}

int64_t event_time_to_stored(const struct database_clock *clock, int64_t time)
{
    return due_time_to_stored(clock, time) + last_of(clock, step_count(clock)).total;
}

/* The sum of the steps from before the event. A copy keeps its time and gets a new transaction id,
 * and a clock that went back shows some times twice, so neither tells alone. */
static int64_t total_before(const struct database_clock *clock, int64_t stored, int64_t txid)
{
    int64_t total = 0;
    for (size_t i = step_count(clock); i-- > 0;) {
        const struct clock_step *step = &clock->steps[i];
        if (txid >= step->first_txid && stored >= step->first_time)
            return step->total;
        total = step->total - step->size;
    }
    return total;
}

int64_t event_time_to_steady(const struct database_clock *clock, int64_t stored, int64_t txid)
{
    return stored - total_before(clock, stored, txid);
}

int64_t event_time_from_stored(const struct database_clock *clock, int64_t stored, int64_t txid)
{
    return lesser(due_time_from_stored(clock, event_time_to_steady(clock, stored, txid)),
                  clock->broker_clock->now);
}

int64_t due_time_to_stored(const struct database_clock *clock, int64_t time)
{
    assert(clock->is_known);
    return time + greater(clock->most_ahead, clock->least_present - clock->broker_clock->now);
}

int64_t steady_time_of(const struct database_clock *clock, int64_t time)
{
    int64_t steady;
    return __builtin_sub_overflow(time, last_of(clock, step_count(clock)).total, &steady) ? time
                                                                                          : steady;
}

int64_t due_time_reached(const struct database_clock *clock, int64_t time)
{
    assert(clock->is_known);
    return time + clock->least_ahead;
}

int64_t due_time_from_stored(const struct database_clock *clock, int64_t stored)
{
    assert(clock->is_known);
    int64_t time;
    bool overflows = __builtin_sub_overflow(stored, clock->least_ahead, &time);
    return stored == NEVER || overflows ? NEVER : time;
}
