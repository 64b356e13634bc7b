#include "base/memory.h"
#include "store/pgque/pending.h"
#include "store/writer/save_schedule.h"
#include "test.h"

enum { STEP_MS = 10, RUN_MS = 20000 };

/* How often each queue is saved in RUN_MS, while all change all the time. */
static int64_t saves_for_each(size_t count, bool is_held)
{
    struct clock clock = {.now = RUN_MS};
    struct store_context context = {.clock = &clock, .horizon.is_held = is_held};
    struct save_schedule schedule;
    save_schedule_init(&schedule, &context);
    struct stored_queue *queues = allocate_zeroed(count * sizeof *queues);
    for (size_t i = 0; i < count; i++) {
        queues[i].context = &context;
        pending_create(&queues[i]);
        saves_create(&schedule, &queues[i]);
        save_soon(&queues[i]);
    }
    size_t saves = 0;
    for (int64_t end = clock.now + RUN_MS; clock.now < end;) {
        clock.now += STEP_MS;
        clock_fire_timers(&clock);
        for (struct stored_queue *saved; (saved = save_schedule_next_save(&schedule)); saves++)
            save_soon(saved);
    }
    for (size_t i = 0; i < count; i++) {
        saves_close(&queues[i]);
        saves_free(&queues[i]);
        pending_free(&queues[i]);
    }
    free(queues);
    save_schedule_free(&schedule);
    free(clock.timers.nodes);
    return (int64_t)(saves / count);
}

TEST(up_to_a_hundred_busy_queues_are_saved_ten_times_a_second)
{
    EXPECT_NUMBER(saves_for_each(1, false), 200);
    EXPECT_NUMBER(saves_for_each(100, false), 200);
}

TEST(more_busy_queues_share_a_thousand_saves_a_second)
{
    EXPECT_NUMBER(saves_for_each(200, false), 100);
    EXPECT_NUMBER(saves_for_each(1000, false), 20);
}

TEST(a_held_snapshot_leaves_them_twenty_saves_a_second)
{
    EXPECT_NUMBER(saves_for_each(20, true), 20);
}

TEST(no_save_waits_longer_than_five_seconds)
{
    EXPECT_NUMBER(saves_for_each(10000, false), 4);
    EXPECT_NUMBER(saves_for_each(1000, true), 4);
}
