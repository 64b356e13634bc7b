#include "base/bytes.h"

int bytes_compare(struct bytes a, struct bytes b)
{
    size_t common = a.size < b.size ? a.size : b.size;
    int order = common ? memcmp(a.data, b.data, common) : 0;
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

bool bytes_to_integer(struct bytes text, int64_t *value)
{
    bool negative = bytes_start_with(text, BYTES("-"));
    if (negative || bytes_start_with(text, BYTES("+")))
        text = bytes_after(text, 1);
    int64_t magnitude = 0;
    for (size_t i = 0; i < text.size; i++) {
        int digit = text.data[i] - '0';
        if (digit < 0 || digit > 9)
            return false;
        magnitude = magnitude > (INT64_MAX - digit) / 10 ? INT64_MAX : magnitude * 10 + digit;
    }
    *value = negative ? -magnitude : magnitude;
    return text.size > 0;
}

/* The length of the multi-byte character at `at`, or 0 if it is malformed, overlong, a surrogate
 * or beyond U+10FFFF. */
static size_t character_length(const uint8_t *at, size_t available)
{
    uint8_t lead = at[0];
    size_t length = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
    if (lead < 0xC2 || lead > 0xF4 || available < length)
        return 0;
    uint8_t lowest = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
    uint8_t highest = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
    if (at[1] < lowest || at[1] > highest)
        return 0;
    for (size_t i = 2; i < length; i++)
        if ((at[i] & 0xC0) != 0x80)
            return 0;
    return length;
}

bool bytes_are_utf8(struct bytes value)
{
    size_t at = 0;
    while (at < value.size) {
        uint64_t words[2];
        if (value.size - at >= sizeof words) {
            memcpy(words, value.data + at, sizeof words);
            if (((words[0] | words[1]) & 0x8080808080808080U) == 0) {
                at += sizeof words;
                continue;
            }
        }
        size_t length =
            value.data[at] < 0x80 ? 1 : character_length(value.data + at, value.size - at);
        if (length == 0)
            return false;
        at += length;
    }
    return true;
}

bool bytes_are_text(struct bytes value)
{
    return value.size == 0 || (!memchr(value.data, 0, value.size) && bytes_are_utf8(value));
}

struct bytes bytes_cut_between_characters(struct bytes text, size_t most)
{
    enum { MOST_CONTINUATION_BYTES = 3 };
    if (text.size <= most)
        return text;
    text.size = most;
    for (int i = 0;
         i < MOST_CONTINUATION_BYTES && text.size && (text.data[text.size] & 0xC0) == 0x80; i++)
        text.size--;
    return text;
}
