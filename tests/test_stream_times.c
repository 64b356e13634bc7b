#include "bridge/stream/times.h"
#include "test.h"

enum { NOW = 1800000000, COUNT = 100000, FIRST = 500, SPACING = 1500 };

/* About five years, the last message of which came now. */
static int64_t time_of(int64_t offset)
{
    return NOW - (FIRST + COUNT - 1 - offset) * SPACING;
}

static int64_t seek(int64_t second)
{
    if (second > NOW)
        return INT64_MAX;
    int64_t offset = FIRST + COUNT - 1 - (NOW - second) / SPACING;
    return offset < FIRST ? FIRST : offset;
}

static unsigned find_times(struct stream_times *times, int64_t from)
{
    unsigned seeks = 0;
    stream_times_begin(times, from, FIRST + COUNT, NOW);
    for (int64_t second; (second = stream_times_next_seek(times)); seeks++)
        stream_times_note_seek(times, second, seek(second));
    return seeks;
}

TEST(a_time_is_never_early_and_at_most_a_hundredth_of_its_age_late)
{
    struct stream_times times = {0};
    EXPECT(find_times(&times, 0) < 2000);
    for (int64_t offset = FIRST; offset < FIRST + COUNT; offset++) {
        int64_t error = stream_times_take(&times, offset) - time_of(offset);
        if (!EXPECT(error >= 0 && error <= (NOW - time_of(offset)) / 100))
            break;
    }
    EXPECT_NUMBER(stream_times_take(&times, FIRST + COUNT), 0);
    stream_times_free(&times);
}

TEST(what_has_been_copied_is_not_dated_again)
{
    struct stream_times times = {0};
    EXPECT_NUMBER(find_times(&times, FIRST + COUNT), 0);
    EXPECT(find_times(&times, FIRST + COUNT - 1) < 10);
    EXPECT_NUMBER(stream_times_take(&times, FIRST + COUNT - 1), NOW);
    stream_times_free(&times);
}
