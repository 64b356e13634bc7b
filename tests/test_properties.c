#include "codec/properties.h"
#include "test.h"

#define ALL_FOURTEEN "\xFF\xFC\1t\1e\0\0\0\3\1kV\2\5\1c\1r\1x\1m12345678\1y\1u\1a\1z"

static const char *const values[PROPERTY_COUNT] = {"t", "e", "\1kV",     "\2", "\5", "c", "r",
                                                   "x", "m", "12345678", "y",  "u",  "a", "z"};

TEST(all_fourteen_are_found_and_written_back)
{
    struct properties properties;
    struct buffer encoded = {0};
    EXPECT(properties_parse(BYTES(ALL_FOURTEEN), &properties));
    for (enum property property = 0; property < PROPERTY_COUNT; property++)
        EXPECT_BYTES(properties_get(&properties, property), bytes_of_text(values[property]));
    properties_encode(&properties, &encoded);
    EXPECT_BYTES(buffer_bytes(&encoded), BYTES(ALL_FOURTEEN));
    buffer_free(&encoded);
}

TEST(every_subset_survives_a_round_trip)
{
    struct properties all;
    bool same = EXPECT(properties_parse(BYTES(ALL_FOURTEEN), &all));
    for (unsigned subset = 0; same && subset < 1U << PROPERTY_COUNT; subset++) {
        struct properties parsed;
        struct buffer encoded = {0};
        all.flags = (uint16_t)(subset << 2);
        properties_encode(&all, &encoded);
        same = properties_parse(buffer_bytes(&encoded), &parsed) && parsed.flags == all.flags;
        for (enum property property = 0; same && property < PROPERTY_COUNT; property++)
            same = bytes_equal(properties_get(&parsed, property), properties_get(&all, property));
        buffer_free(&encoded);
    }
    EXPECT(same);
}

TEST(properties_must_fill_their_bytes_exactly)
{
    struct properties properties;
    for (size_t size = 0; size < BYTES(ALL_FOURTEEN).size; size++)
        EXPECT(!properties_parse(bytes_at(ALL_FOURTEEN, size), &properties));
    EXPECT(!properties_parse(BYTES(ALL_FOURTEEN "!"), &properties));
}

TEST(unused_flags_are_refused)
{
    struct properties properties;
    EXPECT(!properties_parse(BYTES("\0\1\0\0"), &properties));
    EXPECT(!properties_parse(BYTES("\0\2"), &properties));
}

TEST(empty_differs_from_absent)
{
    struct properties properties;
    EXPECT(properties_parse(BYTES("\x80\0\0"), &properties));
    EXPECT(properties_have(&properties, PROPERTY_CONTENT_TYPE));
    properties_unset(&properties, PROPERTY_CONTENT_TYPE);
    EXPECT(!properties_have(&properties, PROPERTY_CONTENT_TYPE));
}
