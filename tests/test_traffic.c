#include "base/memory.h"
#include "broker/traffic.h"
#include "test.h"

static uint64_t recent_at(struct traffic *traffic, int64_t now)
{
    struct traffic_sum sum = {0};
    traffic_read(traffic, &(struct clock){.now = now}, &sum);
    return sum.in_last_period[TRAFFIC_ACK];
}

static void add_at(struct traffic **traffic, int64_t now, size_t count)
{
    traffic_add(traffic, &(struct clock){.now = now}, TRAFFIC_ACK, count);
}

TEST(rate_is_that_of_the_last_whole_period)
{
    struct traffic *traffic = NULL;
    EXPECT_NUMBER(recent_at(traffic, 100000), 0);
    add_at(&traffic, 101000, 3);
    EXPECT_NUMBER(recent_at(traffic, 104999), 0);
    add_at(&traffic, 105000, 7);
    EXPECT_NUMBER(recent_at(traffic, 109999), 3);
    EXPECT_NUMBER(recent_at(traffic, 110000), 7);
    EXPECT_NUMBER(recent_at(traffic, 115000), 0);
    free(traffic);
}

TEST(rate_is_zero_after_a_pause_that_nobody_watched)
{
    struct traffic *traffic = NULL;
    add_at(&traffic, 100000, 3);
    EXPECT_NUMBER(recent_at(traffic, 110000), 0);
    free(traffic);
}

TEST(rate_is_right_across_32_bits)
{
    struct traffic *traffic = NULL;
    add_at(&traffic, 100000, UINT32_MAX - 1);
    add_at(&traffic, 105000, 9);
    EXPECT_NUMBER(recent_at(traffic, 110000), 9);
    EXPECT_NUMBER(traffic->totals[TRAFFIC_ACK], UINT32_MAX + 8ULL);
    free(traffic);
}
