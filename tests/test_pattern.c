/* The expected results are those of Erlang 27's re module. */
#include "base/buffer.h"
#include "base/pattern.h"
#include "test.h"

enum { REFUSED = -1 };

static int match(const char *text, const char *subject)
{
    struct problem problem;
    struct pattern *pattern = pattern_compile(bytes_of_text(text), &problem);
    int result = pattern ? pattern_matches(pattern, bytes_of_text(subject)) : REFUSED;
    pattern_free(pattern);
    return result;
}

TEST(hyphen_after_a_set_is_a_member)
{
    EXPECT_NUMBER(match("^[\\w-.]+$", "a-b.c"), true);
    EXPECT_NUMBER(match("^[\\w-.]+$", "a,b"), false);
    EXPECT_NUMBER(match("^[^\\d-z]$", "-"), false);
    EXPECT_NUMBER(match("^[[:digit:]-z]$", "y"), false);
    EXPECT_NUMBER(match("^[]\\p{Lu}-z]+$", "]A-z"), true);
    EXPECT_NUMBER(match("^[\\w-\\d]$", "-"), true);
    EXPECT_NUMBER(match("^[\\\\-z]$", "y"), true);
    EXPECT_NUMBER(match("^\\[\\w-.]$", "[a-b]"), true);
    EXPECT_NUMBER(match("^\\Q[\\w-.]\\E$", "[\\w-.]"), true);
    EXPECT_NUMBER(match("[a-\\d]", ""), REFUSED);
}

TEST(escaped_letter_without_a_meaning_is_itself)
{
    EXPECT_NUMBER(match("^\\my\\queue$", "myqueue"), true);
    EXPECT_NUMBER(match("^[\\A\\B\\z]+$", "ABz"), true);
    EXPECT_NUMBER(match("\\Aa\\z", "a"), true);
    EXPECT_NUMBER(match("\\users", ""), REFUSED);
    EXPECT_NUMBER(match("a\\", ""), REFUSED);
    EXPECT_NUMBER(match("[a", ""), REFUSED);
}

TEST(braces_count_only_in_the_old_forms)
{
    EXPECT_NUMBER(match("^a{2,3}b{2}c{1,}\\x{41}$", "aabbcA"), true);
    EXPECT_NUMBER(match("^a{,3}$", "a{,3}"), true);
    EXPECT_NUMBER(match("^{vhost}$", "{vhost}"), true);
    EXPECT_NUMBER(match("", "any"), true);
}

TEST(bytes_are_classed_as_latin_1)
{
    EXPECT_NUMBER(match("^\\w+$", "n\xc3\xbamero"), true);
    EXPECT_NUMBER(match("^\\w+$", "caf\xc3\xa9"), false);
    EXPECT_NUMBER(match("^[[:upper:]][[:lower:]]$", "\xc3\xba"), true);
    EXPECT_NUMBER(match("(?i)\xc3", "\xe3"), true);
}

TEST(last_of_many_alternatives_matches_a_long_name)
{
    struct buffer text = {0};
    char name[256] = "";
    buffer_add(&text, BYTES("^.*(none"));
    for (int i = 0; i < 300; i++) {
        snprintf(name, sizeof name, "|%03d-%060d", i, 0);
        buffer_add(&text, bytes_of_text(name));
    }
    buffer_add(&text, BYTES(").*$\0"));
    snprintf(name, sizeof name, "299-%0250d", 0);
    EXPECT_NUMBER(match((const char *)text.data, name), true);
    buffer_free(&text);
}
