#include "base/buffer.h"
#include "test.h"

static void expect_base64(struct bytes value, const char *text)
{
    struct buffer encoded = {0};
    struct buffer decoded = {0};
    buffer_add_base64(&encoded, value);
    EXPECT_BYTES(buffer_bytes(&encoded), bytes_of_text(text));
    EXPECT(buffer_add_from_base64(&decoded, bytes_of_text(text)));
    EXPECT_BYTES(buffer_bytes(&decoded), value);
    buffer_free(&encoded);
    buffer_free(&decoded);
}

TEST(base64_pads_each_length)
{
    expect_base64(NO_BYTES, "");
    expect_base64(BYTES("f"), "Zg==");
    expect_base64(BYTES("fo"), "Zm8=");
    expect_base64(BYTES("foo"), "Zm9v");
    expect_base64(BYTES("\xFB\xFF\xFE\0"), "+//+AA==");
}

static bool is_refused(const char *text)
{
    struct buffer decoded = {0};
    buffer_add(&decoded, BYTES("kept"));
    bool refused = !buffer_add_from_base64(&decoded, bytes_of_text(text)) &&
                   bytes_are(buffer_bytes(&decoded), "kept");
    buffer_free(&decoded);
    return refused;
}

TEST(malformed_base64_adds_nothing)
{
    EXPECT(is_refused("Zg"));
    EXPECT(is_refused("Zm9v!!!!"));
    EXPECT(is_refused("Zm\n9"));
    EXPECT(is_refused("    "));
    EXPECT(is_refused("Zm9v    "));
    EXPECT(is_refused("===="));
    EXPECT(is_refused("Z==="));
    EXPECT(is_refused("Zg==Zm9v"));
    EXPECT(is_refused("Z=9v"));
}

/* At each offset, since ASCII may be skipped a word at a time. */
static void expect_at_any_offset(bool (*check)(struct bytes), struct bytes sample, bool wanted)
{
    for (size_t before = 0; before < 40; before++) {
        uint8_t text[128];
        memset(text, 'a', sizeof text);
        bytes_put(text + before, sample);
        EXPECT_NUMBER(check(bytes_at(text, before + sample.size)), wanted);
        EXPECT_NUMBER(check(bytes_at(text, sizeof text)), wanted);
    }
}

TEST(utf8_takes_the_edges_of_each_length)
{
    const char *const edges[] = {"\x7F",         "\xC2\x80",         "\xDF\xBF",
                                 "\xE0\xA0\x80", "\xED\x9F\xBF",     "\xEE\x80\x80",
                                 "\xEF\xBF\xBF", "\xF0\x90\x80\x80", "\xF4\x8F\xBF\xBF"};
    for (size_t i = 0; i < COUNT_OF(edges); i++) {
        expect_at_any_offset(bytes_are_utf8, bytes_of_text(edges[i]), true);
        expect_at_any_offset(bytes_are_text, bytes_of_text(edges[i]), true);
    }
}

TEST(utf8_refuses_overlong_surrogate_excessive_and_cut_forms)
{
    const char *const faults[] = {
        "\x80",         "\xC1\xBF",     "\xE0\x9F\xBF",     "\xF0\x8F\xBF\xBF",
        "\xED\xA0\x80", "\xED\xBF\xBF", "\xF4\x90\x80\x80", "\xF8\x90\x80\x80",
        "\xFF",         "\xC2",         "\xE2\x82",         "\xF0\x9F\x98"};
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        expect_at_any_offset(bytes_are_utf8, bytes_of_text(faults[i]), false);
        expect_at_any_offset(bytes_are_text, bytes_of_text(faults[i]), false);
    }
}

TEST(nul_is_utf8_but_not_text)
{
    expect_at_any_offset(bytes_are_utf8, BYTES("\0"), true);
    expect_at_any_offset(bytes_are_text, BYTES("\0"), false);
}

TEST(integers_take_a_sign_and_saturate)
{
    int64_t value = 0;
    EXPECT(bytes_to_integer(BYTES("+007"), &value) && value == 7);
    EXPECT(bytes_to_integer(BYTES("-12"), &value) && value == -12);
    EXPECT(bytes_to_integer(BYTES("9223372036854775806"), &value) && value == INT64_MAX - 1);
    EXPECT(bytes_to_integer(BYTES("9223372036854775808"), &value) && value == INT64_MAX);
    EXPECT(bytes_to_integer(BYTES("-99999999999999999999"), &value) && value <= -INT64_MAX);
}

TEST(integers_take_nothing_else)
{
    const char *const faults[] = {"",   "-",   "+-1", " 1",
                                  "1 ", "1.0", "0x1", "99999999999999999999x"};
    int64_t value;
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        EXPECT(!bytes_to_integer(bytes_of_text(faults[i]), &value));
}

TEST(comparison_is_unsigned_and_sees_past_nul)
{
    EXPECT(bytes_compare(BYTES("a\0b"), BYTES("a\0c")) < 0);
    EXPECT(bytes_compare(BYTES("\x80"), BYTES("zz")) > 0);
    EXPECT(bytes_compare(BYTES("a"), BYTES("a\0")) < 0);
    EXPECT(bytes_compare(NO_BYTES, NO_BYTES) == 0);
}
