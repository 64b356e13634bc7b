/* A database in which each lane commits as much as any other, up to so many lanes. */
#include "store/writer/lane_count.h"
#include "test.h"

enum { COMMIT_MS = 25, COMMITS_IN_PERIOD = 10, MOST_EXTRA = 7 };

struct model {
    struct lane_count count;
    int64_t now;
    size_t connected;
    size_t cores;
    bool is_divisible;
};

/* Returns in how many of the periods it used another number of extra lanes than `expected`. */
static int run(struct model *model, int periods, size_t expected)
{
    int others = 0;
    for (int i = 0; i < periods * COMMITS_IN_PERIOD; i++) {
        size_t lanes = model->is_divisible ? model->count.used + 1 : 1;
        struct lane_sample sample = {.started_at = model->now,
                                     .ended_at = model->now + COMMIT_MS,
                                     .bytes = 1000 * (lanes < model->cores ? lanes : model->cores),
                                     .is_divisible = model->is_divisible,
                                     .is_extra = lanes > 1 && i % 2};
        model->now += COMMIT_MS;
        others += model->count.used != expected;
        if (lane_count_note(&model->count, sample, model->connected))
            model->connected += model->connected < MOST_EXTRA;
    }
    return others / COMMITS_IN_PERIOD;
}

TEST(work_that_cannot_be_divided_asks_for_no_connection)
{
    struct model model = {.cores = 16};
    EXPECT_NUMBER(run(&model, 100, 0), 0);
    EXPECT_NUMBER(model.connected, 0);
}

TEST(lane_that_gains_nothing_is_seldom_tried)
{
    struct model model = {.cores = 1, .is_divisible = true};
    EXPECT(run(&model, 1000, 0) < 20);
    EXPECT_NUMBER(model.connected, 1);
}

TEST(lanes_follow_what_the_database_can_use)
{
    struct model model = {.cores = 4, .is_divisible = true};
    run(&model, 10, 3);
    EXPECT(run(&model, 1000, 3) < 20);
    model.cores = 16;
    run(&model, 200, MOST_EXTRA);
    EXPECT(run(&model, 1000, MOST_EXTRA) < 20);
    model.cores = 2;
    run(&model, 600, 1);
    EXPECT(run(&model, 1000, 1) < 20);
    model.is_divisible = false;
    run(&model, 1, 0);
    EXPECT_NUMBER(run(&model, 100, 0), 0);
}

static void commit_after(struct model *model, int64_t pause, bool is_warming_up)
{
    model->now += pause + COMMIT_MS;
    lane_count_note(&model->count,
                    (struct lane_sample){.started_at = model->now - COMMIT_MS,
                                         .ended_at = model->now,
                                         .bytes = 1,
                                         .is_warming_up = is_warming_up},
                    model->connected);
}

TEST(lanes_outlast_a_pause_but_not_seconds_of_sparse_commits)
{
    struct model model = {.cores = 16, .is_divisible = true};
    run(&model, 100, MOST_EXTRA);
    commit_after(&model, 2000, false);
    EXPECT_NUMBER(model.count.used, MOST_EXTRA);
    for (int i = 0; i < 10; i++)
        commit_after(&model, 1000, false);
    EXPECT_NUMBER(model.count.used, 0);
}

TEST(trial_waits_for_a_lane_to_warm_up_but_not_for_ever)
{
    struct model model = {.cores = 2, .connected = 1, .is_divisible = true};
    run(&model, 1, 0);
    for (int i = 0; i < 4 * COMMITS_IN_PERIOD; i++)
        commit_after(&model, 0, true);
    run(&model, 1, 1);
    EXPECT_NUMBER(model.count.settled, 1);
    for (int i = 0; i < 50 * COMMITS_IN_PERIOD; i++)
        commit_after(&model, 0, true);
    EXPECT_NUMBER(model.count.used, 0);
}
