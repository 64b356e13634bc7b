#include "codec/table.h"
#include "table_text.h"
#include "test.h"

#define CONSTANT(literal)                                                                          \
    {                                                                                              \
        (const uint8_t *)(literal), sizeof(literal) - 1                                            \
    }
#define SAMPLE(tag, length, value, type)                                                           \
    {                                                                                              \
        CONSTANT("\1k" tag length value), CONSTANT(value), type                                    \
    }
#define FIELD(tag, value) ((struct field){tag, BYTES(value)})

static const struct sample {
    struct bytes table;
    struct bytes value;
    const char *type;
} samples[] = {
    SAMPLE("t", "", "\1", "bool"),
    SAMPLE("b", "", "1", "byte"),
    SAMPLE("B", "", "1", "unsignedbyte"),
    SAMPLE("s", "", "12", "short"),
    SAMPLE("u", "", "12", "unsignedshort"),
    SAMPLE("I", "", "1234", "signedint"),
    SAMPLE("i", "", "1234", "unsignedint"),
    SAMPLE("l", "", "12345678", "long"),
    SAMPLE("L", "", "12345678", "long"),
    SAMPLE("f", "", "1234", "float"),
    SAMPLE("d", "", "12345678", "double"),
    SAMPLE("D", "", "12345", "decimal"),
    SAMPLE("T", "", "12345678", "timestamp"),
    SAMPLE("V", "", "", "void"),
    SAMPLE("S", "\0\0\0\2", "hi", "longstr"),
    SAMPLE("x", "\0\0\0\2", "\0\xFF", "binary"),
    SAMPLE("F", "\0\0\0\3", "\1nV", "table"),
    SAMPLE("A", "\0\0\0\3", "t\1V", "array"),
};

TEST(every_type_is_read_and_written_back)
{
    for (const struct sample *sample = samples; sample < samples + COUNT_OF(samples); sample++) {
        struct field field;
        struct buffer written = {0};
        EXPECT_NUMBER(table_check(sample->table, 2), TABLE_VALID);
        if (!EXPECT(table_find(sample->table, "k", &field)))
            continue;
        EXPECT_BYTES(field.value, sample->value);
        EXPECT_TEXT(field_type_name(field), sample->type);
        table_add(&written, BYTES("k"), field);
        EXPECT_BYTES(buffer_bytes(&written), sample->table);
        buffer_free(&written);
    }
}

TEST(every_type_cut_anywhere_is_truncated)
{
    for (size_t i = 0; i < COUNT_OF(samples); i++)
        for (size_t size = 1; size < samples[i].table.size; size++)
            EXPECT_NUMBER(table_check(bytes_at(samples[i].table.data, size), 2), TABLE_TRUNCATED);
}

TEST(value_may_not_run_past_what_holds_it)
{
    EXPECT_NUMBER(table_check(BYTES("\1kF\0\0\0\3\1nt\0V"), 2), TABLE_TRUNCATED);
    EXPECT_NUMBER(table_check(BYTES("\1kA\0\0\0\1t\0V"), 2), TABLE_TRUNCATED);
    EXPECT_NUMBER(table_check(BYTES("\1kS\xFF\xFF\xFF\xFFhi"), 2), TABLE_TRUNCATED);
}

TEST(unknown_tags_are_refused)
{
    EXPECT_NUMBER(table_check(BYTES("\1k\0"), 2), TABLE_UNKNOWN_TAG);
    EXPECT_NUMBER(table_check(BYTES("\1kA\0\0\0\1\xFF"), 2), TABLE_UNKNOWN_TAG);
}

TEST(depth_counts_tables_and_arrays)
{
    const struct bytes three_deep = BYTES("\1kA\0\0\0\5F\0\0\0\0");
    EXPECT_NUMBER(table_check(three_deep, 3), TABLE_VALID);
    EXPECT_NUMBER(table_check(three_deep, 2), TABLE_TOO_DEEP);
    EXPECT_NUMBER(table_check(NO_BYTES, 1), TABLE_VALID);
}

TEST(integers_keep_their_sign)
{
    int64_t value = 0;
    EXPECT(field_to_integer(FIELD('b', "\xFF"), &value) && value == -1);
    EXPECT(field_to_integer(FIELD('B', "\xFF"), &value) && value == 255);
    EXPECT(field_to_integer(FIELD('s', "\x80\0"), &value) && value == INT16_MIN);
    EXPECT(field_to_integer(FIELD('u', "\x80\0"), &value) && value == 32768);
    EXPECT(field_to_integer(FIELD('I', "\xFF\xFF\xFF\xFE"), &value) && value == -2);
    EXPECT(field_to_integer(FIELD('i', "\xFF\xFF\xFF\xFF"), &value) && value == UINT32_MAX);
    EXPECT(field_to_integer(FIELD('l', "\x80\0\0\0\0\0\0\0"), &value) && value == INT64_MIN);
    EXPECT(!field_to_integer(FIELD('S', "1"), &value));
    EXPECT(!field_to_integer(FIELD('t', "\1"), &value));
}

TEST(equivalence_ignores_width_but_not_kind)
{
    EXPECT(fields_equivalent(FIELD('b', "\xFF"), FIELD('I', "\xFF\xFF\xFF\xFF")));
    EXPECT(fields_equivalent(FIELD('f', "\x3F\xC0\0\0"), FIELD('d', "\x3F\xF8\0\0\0\0\0\0")));
    EXPECT(fields_equivalent(FIELD('S', "hi"), FIELD('x', "hi")));
    EXPECT(fields_equivalent(FIELD('t', "\1"), FIELD('t', "\2")));
    EXPECT(!fields_equivalent(FIELD('b', "\xFF"), FIELD('B', "\xFF")));
    EXPECT(!fields_equivalent(FIELD('b', "\1"), FIELD('t', "\1")));
    EXPECT(!fields_equivalent(FIELD('b', "\0"), FIELD('f', "\0\0\0\0")));
    EXPECT(!fields_equivalent(FIELD('S', ""), FIELD('V', "")));
}

TEST(writers_give_the_wire_format)
{
    struct buffer table = {0};
    size_t nested = table_begin_nested(&table, "n", 'F');
    table_add_integer(&table, "i", 'I', -2);
    buffer_end_length(&table, nested);
    table_add_boolean(&table, "y", true);
    table_add_string(&table, "s", BYTES("hi"));
    EXPECT_BYTES(buffer_bytes(&table),
                 BYTES("\1nF\0\0\0\7\1iI\xFF\xFF\xFF\xFE\1yt\1\1sS\0\0\0\2hi"));
    EXPECT_BYTES(table_string(buffer_bytes(&table), "s"), BYTES("hi"));
    EXPECT_BYTES(table_string(buffer_bytes(&table), "y"), NO_BYTES);
    buffer_free(&table);
}

static void expect_copy(void (*copy)(struct buffer *, struct bytes), const char *from,
                        const char *to)
{
    struct buffer source = {0};
    struct buffer wanted = {0};
    struct buffer found = {0};
    table_add_text(&source, from);
    table_add_text(&wanted, to);
    copy(&found, buffer_bytes(&source));
    EXPECT_BYTES(buffer_bytes(&found), buffer_bytes(&wanted));
    buffer_free(&source);
    buffer_free(&wanted);
    buffer_free(&found);
}

TEST(sorting_is_by_name_and_keeps_duplicates_in_order)
{
    expect_copy(table_add_sorted, "b=2 ab=x b=1 a=[z,y] B=", "B= a=[z,y] ab=x b=2 b=1");
    expect_copy(table_add_sorted, "", "");
}

static void add_without_a_and_c(struct buffer *table, struct bytes source)
{
    table_add_except(table, source, (const char *const[]){"a", "c", NULL});
}

TEST(omitting_removes_every_entry_of_the_name)
{
    expect_copy(add_without_a_and_c, "a=1 b=2 c=3 a=4 ab=5", "b=2 ab=5");
}
