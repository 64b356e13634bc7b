#include "base/sample_log.h"
#include "test.h"

enum { START = 600 * OLD_SAMPLE_PERIOD_MS, PASSES_IN_HOUR = OLD_SAMPLES_MS / SAMPLE_PERIOD_MS };

static struct sample_time time_of(uint32_t pass)
{
    return (struct sample_time){pass, START + (int64_t)pass * SAMPLE_PERIOD_MS};
}

static size_t record_count(const struct sample_log *log)
{
    size_t count = 0;
    for (uint32_t at = 0; at < log->size; at += log->records[at])
        count++;
    return count;
}

TEST(timeline_keeps_ten_minutes_whole_and_an_hour_by_the_minute)
{
    struct timeline timeline = {0};
    for (uint32_t pass = 1; pass <= 2 * PASSES_IN_HOUR; pass++)
        timeline_add(&timeline, time_of(pass));
    EXPECT_NUMBER(timeline.count, 171);
    EXPECT_NUMBER(timeline.times[0].pass, PASSES_IN_HOUR);
    EXPECT_NUMBER(timeline.times[1].pass, PASSES_IN_HOUR + 12);
    EXPECT_NUMBER(timeline.times[50].pass, 2 * PASSES_IN_HOUR - 120);
    EXPECT_NUMBER(timeline.times[51].pass, 2 * PASSES_IN_HOUR - 119);
}

TEST(timeline_forgets_the_future_when_the_clock_is_set_back)
{
    struct timeline timeline = {0};
    for (uint32_t pass = 1; pass <= 10; pass++)
        timeline_add(&timeline, time_of(pass));
    timeline_add(&timeline, (struct sample_time){11, time_of(4).time});
    EXPECT_NUMBER(timeline.count, 4);
    EXPECT_NUMBER(timeline.times[3].pass, 11);
}

TEST(sample_log_has_nothing_before_its_first_pass_and_one_record_while_idle)
{
    struct timeline timeline = {0};
    struct sample_log log = {0};
    for (uint32_t pass = 5; pass < PASSES_IN_HOUR; pass++) {
        sample_log_add(&log, &timeline, pass, &(struct sample){{[3] = 7}});
        timeline_add(&timeline, time_of(pass));
    }
    struct sample_log_reader reader = {.log = &log};
    EXPECT(!sample_log_read(&reader, 4));
    EXPECT_NUMBER(sample_log_read(&reader, 5)->values[3], 7);
    EXPECT_NUMBER(sample_log_read(&reader, 700)->values[3], 7);
    EXPECT_NUMBER(log.size, 7);
    sample_log_free(&log);
}

static bool reads_back(const struct sample_log *log, const struct timeline *timeline,
                       const struct sample *by_pass)
{
    struct sample_log_reader reader = {.log = log};
    for (size_t i = 0; i < timeline->count; i++) {
        uint32_t pass = timeline->times[i].pass;
        if (memcmp(sample_log_read(&reader, pass), &by_pass[pass], sizeof *by_pass) != 0)
            return false;
    }
    return true;
}

/* In the first half every pass changes a value and none is late. */
TEST(sample_log_reads_back_every_sample_of_the_timeline_within_its_bound)
{
    enum { PASSES = 4 * PASSES_IN_HOUR };
    struct sample *by_pass = allocate_zeroed(PASSES * sizeof *by_pass);
    struct timeline timeline = {0};
    struct sample_log log = {0};
    unsigned seed = 1;
    for (uint32_t pass = 1; pass < PASSES; pass++) {
        bool is_steady = pass < PASSES / 2;
        by_pass[pass] = by_pass[pass - 1];
        if (is_steady || draw(&seed, 4) == 0)
            by_pass[pass].values[draw(&seed, SAMPLE_WIDTH)] ^= UINT64_MAX >> draw(&seed, 64);
        sample_log_add(&log, &timeline, pass, &by_pass[pass]);
        if (is_steady || draw(&seed, 5))
            timeline_add(&timeline, time_of(pass));
        if (!EXPECT(reads_back(&log, &timeline, by_pass)) ||
            !EXPECT(record_count(&log) <= MOST_SAMPLES + 13))
            break;
    }
    sample_log_free(&log);
    free(by_pass);
}
