/* The broker's clock starts at NOW, and PostgreSQL's is AHEAD of it until a test steps it. */
#include "store/pgque/database_clock.h"
#include "test.h"

enum { NOW = 5000000, AHEAD = 70000000, STEP = 600000, SECOND = 1000 };

static struct clock broker;
static struct database_clock clock;
static int64_t ahead;
static int64_t next_txid;
static int64_t table[5 * MOST_CLOCK_STEPS];
static size_t table_size;

/* A reading that is made `before` ms after its request, and answered `after` ms later. */
static void read_slowly(int64_t before, int64_t after)
{
    struct array array = {0};
    for (size_t i = 0; i < table_size; i++)
        array_add_integer(&array, table[i]);
    struct clock_reading reading = {broker.now + before + ahead, next_txid, broker.now,
                                    broker.now + before + after};
    broker.now = reading.answered_at;
    struct integers steps = {table_size ? array.encoded.data + 20 : NULL, table_size};
    database_clock_note(&clock, reading, steps);
    buffer_free(&array.encoded);
}

static void start(void)
{
    clock = (struct database_clock){.broker_clock = &broker};
    read_slowly(0, 0);
}

static void start_afresh(void)
{
    broker.now = NOW;
    ahead = AHEAD;
    next_txid = 10;
    table_size = 0;
    start();
}

static void record(struct clock_step step)
{
    const int64_t row[] = {step.id, step.size, step.total, step.first_txid, step.first_time};
    memcpy(table + table_size, row, sizeof row);
    table_size += 5;
}

struct event {
    int64_t time;
    int64_t txid;
};

/* As SQL sends one. A second passes. */
static struct event send_event(void)
{
    struct event event = {broker.now + ahead, next_txid++};
    read_slowly(SECOND, 0);
    return event;
}

static int64_t seconds_old(struct event event)
{
    return (broker.now - event_time_from_stored(&clock, event.time, event.txid) + 500) / SECOND;
}

static void step_and_record(int64_t size)
{
    ahead += size;
    read_slowly(0, 0);
    record(*database_clock_unrecorded(&clock));
    read_slowly(0, 0);
    EXPECT(!database_clock_unrecorded(&clock));
}

static void expect_nothing_moves(int64_t size)
{
    start_afresh();
    int64_t due_at = broker.now + 300 * (int64_t)SECOND;
    int64_t due = due_time_to_stored(&clock, due_at);
    struct event before = send_event();
    ahead += size;
    struct event after = send_event();
    for (int stage = 0; stage < 3; stage++) { /* noticed, recorded, and after a restart */
        EXPECT_NUMBER(seconds_old(before), 2);
        EXPECT_NUMBER(seconds_old(after), 1);
        EXPECT_NUMBER(due_time_from_stored(&clock, due), due_at + 2);
        EXPECT_NUMBER(event_time_to_stored(&clock, broker.now), broker.now + ahead + 1);
        if (stage == 0) {
            record(*database_clock_unrecorded(&clock));
            read_slowly(0, 0);
        } else {
            start();
        }
    }
}

TEST(a_step_forward_changes_no_age_and_no_due_time)
{
    expect_nothing_moves(STEP);
}

TEST(a_step_back_changes_no_age_and_no_due_time)
{
    expect_nothing_moves(-STEP);
}

TEST(a_copy_is_never_older_than_its_original_whatever_the_steps)
{
    static const int64_t sizes[] = {-6 * (int64_t)STEP, -STEP, STEP, 6 * (int64_t)STEP};
    for (size_t pair = 0; pair < 16; pair++) {
        start_afresh();
        struct event first = send_event();
        step_and_record(sizes[pair / 4]);
        read_slowly(SECOND, 0);
        struct event second = send_event();
        step_and_record(sizes[pair % 4]);
        EXPECT_NUMBER(seconds_old(first), 3);
        EXPECT_NUMBER(seconds_old(second), 1);
        EXPECT(seconds_old((struct event){first.time, next_txid}) <= 3);
        EXPECT(seconds_old((struct event){second.time, next_txid}) <= 1);
    }
}

TEST(an_event_from_the_future_is_new)
{
    start_afresh();
    EXPECT_NUMBER(event_time_from_stored(&clock, broker.now + ahead + STEP, 1), broker.now);
}

TEST(a_slow_reading_is_no_step_and_makes_nothing_early)
{
    start_afresh();
    clock = (struct database_clock){.broker_clock = &broker};
    read_slowly(STEP, STEP);
    EXPECT(due_time_to_stored(&clock, NOW) >= NOW + AHEAD);
    EXPECT(due_time_reached(&clock, NOW) <= NOW + AHEAD);
    read_slowly(0, 0);
    read_slowly(0, STEP);
    read_slowly(STEP, 0);
    EXPECT(!database_clock_unrecorded(&clock));
    EXPECT_NUMBER(due_time_to_stored(&clock, NOW), NOW + AHEAD + 1);
    EXPECT_NUMBER(due_time_reached(&clock, NOW), NOW + AHEAD - 1);
}

TEST(drift_is_followed_closely_even_by_readings_that_wait)
{
    start_afresh();
    for (int i = 0; i < 100; i++) {
        ahead += 10;
        read_slowly(SECOND, 0);
        EXPECT(!database_clock_unrecorded(&clock));
    }
    EXPECT_NUMBER(due_time_reached(&clock, NOW), NOW + ahead - 1);
    EXPECT(due_time_to_stored(&clock, NOW) <= NOW + ahead + 1);
}

TEST(a_step_that_only_another_server_saw_is_accepted)
{
    start_afresh();
    record((struct clock_step){.id = 1, .size = STEP, .total = STEP});
    read_slowly(0, 0);
    EXPECT(!database_clock_unrecorded(&clock));
    EXPECT_NUMBER(due_time_reached(&clock, NOW), NOW + AHEAD - STEP - 1);
}

TEST(a_closer_reading_does_not_put_a_later_delay_before_an_earlier_one)
{
    start_afresh();
    clock = (struct database_clock){.broker_clock = &broker};
    read_slowly(40, 0);
    int64_t earlier = due_time_to_stored(&clock, broker.now + SECOND);
    read_slowly(1, 0);
    EXPECT_NUMBER(due_time_to_stored(&clock, broker.now + SECOND), earlier + 1);
    broker.now += 40;
    EXPECT_NUMBER(due_time_to_stored(&clock, broker.now), broker.now + ahead + 2);
}
