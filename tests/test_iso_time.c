#include "base/iso_time.h"
#include "test.h"

static const char *normalized(const char *text)
{
    static char out[ISO_TIME_SIZE];
    int64_t time;
    return iso_time_parse(bytes_of_text(text), &time) ? iso_time_format(time, out) : "refused";
}

TEST(times_are_read_with_any_offset)
{
    static const char *const same[] = {"2024-02-29T23:30:00Z", "2024-02-29 23:30",
                                       "2024-03-01T05:00:00+05:30", "2024-03-01T05:00:00 0530",
                                       "2024-02-29T20:30:00.0-03"};
    for (size_t i = 0; i < COUNT_OF(same); i++)
        EXPECT_TEXT(normalized(same[i]), "2024-02-29T23:30:00.000000+00:00");
    EXPECT_TEXT(normalized("2024-01-02"), "2024-01-02T00:00:00.000000+00:00");
    EXPECT_TEXT(normalized("1969-12-31T23:59:59,123456789Z"), "1969-12-31T23:59:59.123456+00:00");
}

TEST(years_have_four_digits)
{
    EXPECT_TEXT(normalized("0001-01-01T00:00:00Z"), "0001-01-01T00:00:00.000000+00:00");
}

TEST(what_is_no_time_is_refused)
{
    static const char *const wrong[] = {"",
                                        "now",
                                        "1700000000",
                                        "2023-02-29",
                                        "2024-00-10",
                                        "2024-13-01",
                                        "2024-01-00",
                                        "2024-1-1",
                                        "2024-01-01T",
                                        "2024-01-01T24:00",
                                        "2024-01-01T10:00:00.",
                                        "2024-01-01T10:00+5",
                                        "2024-01-01T10:00Zx",
                                        "0000-01-01"};
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        EXPECT_TEXT(normalized(wrong[i]), "refused");
}
