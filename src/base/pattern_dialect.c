#include "base/pattern_dialect.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

/* After a backslash these stand for themselves, where PCRE2 refuses them. */
#define PLAIN_LETTERS "FIJMOTYijmqy"
#define PLAIN_LETTERS_IN_CLASS PLAIN_LETTERS "ABCGKRXZgkz"

struct translation {
    const char *at; /* ends with NUL, and may hold more */
    const char *end;
    struct buffer *out;
};

static bool is_one_of(char character, const char *set)
{
    return character && strchr(set, character);
}

static void copy(struct translation *text, size_t count)
{
    size_t left = (size_t)(text->end - text->at);
    count = count < left ? count : left;
    buffer_add(text->out, bytes_at(text->at, count));
    text->at += count;
}

static void copy_through(struct translation *text, const char *ending)
{
    const char *found = strstr(text->at, ending);
    copy(text, found ? (size_t)(found - text->at) + strlen(ending) : SIZE_MAX);
}

static void copy_quoted(struct translation *text)
{
    buffer_add_u8(text->out, '\\');
    copy(text, 1);
}

/* Returns whether the escape stands for a set of characters. */
static bool copy_escape(struct translation *text, const char *plain_letters)
{
    char letter = text->at[1];
    if (is_one_of(letter, plain_letters)) {
        text->at++;
        copy(text, 1);
    } else if (letter == 'Q') {
        copy_through(text, "\\E");
    } else if (is_one_of(letter, "gkopPx") && text->at[2] == '{') {
        copy_through(text, "}");
    } else {
        copy(text, is_one_of(letter, "cpP") ? 3 : 2);
    }
    return is_one_of(letter, "dDhHsSvVwWpP");
}

/* The length of what is like `[:alpha:]` at `at`, or 0. */
static size_t posix_class_size(const char *at)
{
    if (at[0] != '[' || at[1] != ':')
        return 0;
    size_t size = 2 + strspn(at + 2, "^abcdefghijklmnopqrstuvwxyz");
    return at[size] == ':' && at[size + 1] == ']' ? size + 2 : 0;
}

/* A set such as \w cannot begin a range, so a hyphen after it is a member. */
static void copy_class(struct translation *text)
{
    copy(text, text->at[1] == '^' ? 2 : 1);
    if (*text->at == ']')
        copy(text, 1);
    while (text->at < text->end && *text->at != ']') {
        size_t posix_size = posix_class_size(text->at);
        bool is_set = posix_size > 0;
        if (*text->at == '\\')
            is_set = copy_escape(text, PLAIN_LETTERS_IN_CLASS);
        else
            copy(text, is_set ? posix_size : 1);
        if (is_set && *text->at == '-')
            copy_quoted(text);
    }
}

/* From 10.43 on, PCRE2 also takes `{,3}` and `{1, 3}` for quantifiers. */
static bool is_quantifier(const char *at)
{
    size_t least = strspn(++at, "0123456789");
    at += least;
    if (*at == ',')
        at += 1 + strspn(at + 1, "0123456789");
    return least && *at == '}';
}

void pattern_translate(struct bytes text, struct buffer *out)
{
    struct buffer ended = {0};
    buffer_add(&ended, text);
    buffer_add_u8(&ended, '\0');
    const char *start = (const char *)ended.data;
    for (struct translation rest = {start, start + text.size, out}; rest.at < rest.end;) {
        if (*rest.at == '\\')
            copy_escape(&rest, PLAIN_LETTERS);
        else if (*rest.at == '[')
            copy_class(&rest);
        else if (*rest.at == '{' && !is_quantifier(rest.at))
            copy_quoted(&rest);
        else if (strncmp(rest.at, "(?#", 3) == 0)
            copy_through(&rest, ")");
        else if (strncmp(rest.at, "(?X)", 4) == 0) /* it only made PCRE stricter */
            rest.at += 4;
        else
            copy(&rest, 1);
    }
    buffer_free(&ended);
}

/* The tables give each byte's lower case, its other case, its bit in each class, and its type. */
enum {
    LOWER = 0,
    OTHER_CASE = 256,
    CLASSES = 512,
    CLASS_SIZE = 32,
    TYPES = 832,
    TABLES_SIZE = 1088
};

static void class_like(uint8_t *tables, unsigned byte, unsigned model)
{
    for (unsigned at = CLASSES; at < TYPES; at += CLASS_SIZE)
        tables[at + byte / 8] |= (uint8_t)((tables[at + model / 8] >> model % 8 & 1) << byte % 8);
    tables[TYPES + byte] = tables[TYPES + model];
}

static void add_latin_letters(uint8_t *tables)
{
    enum { CASE_BIT = 0x20, TIMES_SIGN = 0xd7 };
    for (unsigned upper = 0xc0; upper <= 0xde; upper++) {
        if (upper == TIMES_SIGN)
            continue;
        class_like(tables, upper, 'Z');
        class_like(tables, upper | CASE_BIT, 'z');
        tables[LOWER + upper] = tables[OTHER_CASE + upper] = (uint8_t)(upper | CASE_BIT);
        tables[OTHER_CASE + (upper | CASE_BIT)] = (uint8_t)upper;
    }
    for (const char *only_lower = "\xaa\xb5\xba\xdf\xff"; *only_lower; only_lower++)
        class_like(tables, (uint8_t)*only_lower, 'z');
}

/* No locale for Latin-1 need be installed, so they are made from those of the C locale. */
const uint8_t *pattern_tables(void)
{
    static uint8_t tables[TABLES_SIZE];
    if (!tables[LOWER + 'a']) {
        const uint8_t *ascii = pcre2_maketables(NULL);
        memcpy(tables, ascii, sizeof tables);
        pcre2_maketables_free(NULL, ascii);
        add_latin_letters(tables);
    }
    return tables;
}
