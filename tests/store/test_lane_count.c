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
