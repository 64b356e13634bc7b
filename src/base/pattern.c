#include "base/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "base/memory.h"
#include "base/pattern_dialect.h"

/* PCRE2 counts steps anew for each place in the subject at which it starts. After `.*`, each
 * alternative may be tried at each byte of a name. */
enum {
    LEAST_STEPS = 20000,
    STEPS_FOR_ALTERNATIVE = 256,
    MOST_STEPS_IN_ALL = 20000000,
    MOST_HEAP_KIB = 1024,
    MOST_QUOTED = 200,
};

struct pattern {
    pcre2_code *code;
    pcre2_match_context *limits;
    size_t steps;
};

static pcre2_code *compile(struct bytes text, int *error, PCRE2_SIZE *offset)
{
    struct buffer translated = {0};
    buffer_reserve(&translated, 1); /* PCRE2 takes no NULL for the empty pattern */
    pattern_translate(text, &translated);
    pcre2_compile_context *context = pcre2_compile_context_create(NULL);
    pcre2_set_character_tables(context, pattern_tables());
    pcre2_set_compile_extra_options(context, PCRE2_EXTRA_ALLOW_LOOKAROUND_BSK);
    pcre2_code *code = pcre2_compile(translated.data, translated.size, 0, error, offset, context);
    pcre2_compile_context_free(context);
    buffer_free(&translated);
    return code;
}

struct pattern *pattern_compile(struct bytes text, struct problem *problem)
{
    int error;
    PCRE2_SIZE offset;
    pcre2_code *code = compile(text, &error, &offset);
    if (!code) {
        PCRE2_UCHAR cause[128];
        pcre2_get_error_message(error, cause, sizeof cause);
        struct bytes quoted = bytes_cut_between_characters(text, MOST_QUOTED);
        problem_set(problem, "'%.*s' is not a regular expression: %s at offset %zu",
                    PRINT_BYTES(quoted), cause, offset);
        return NULL;
    }
    struct pattern *pattern = allocate(sizeof *pattern);
    *pattern = (struct pattern){code, pcre2_match_context_create(NULL), LEAST_STEPS};
    for (size_t i = 0; i < text.size; i++)
        pattern->steps += text.data[i] == '|' ? STEPS_FOR_ALTERNATIVE : 0;
    pcre2_set_heap_limit(pattern->limits, MOST_HEAP_KIB);
    return pattern;
}

void pattern_free(struct pattern *pattern)
{
    if (!pattern)
        return;
    pcre2_code_free(pattern->code);
    pcre2_match_context_free(pattern->limits);
    free(pattern);
}

bool pattern_check(struct bytes text, struct problem *problem)
{
    struct pattern *pattern = pattern_compile(text, problem);
    bool compiles = pattern != NULL;
    pattern_free(pattern);
    return compiles;
}

bool pattern_matches(const struct pattern *pattern, struct bytes subject)
{
    size_t share = MOST_STEPS_IN_ALL / (subject.size + 1);
    pcre2_set_match_limit(pattern->limits,
                          (uint32_t)(pattern->steps < share ? pattern->steps : share));
    pcre2_match_data *match = pcre2_match_data_create(1, NULL);
    int found =
        pcre2_match(pattern->code, subject.data, subject.size, 0, 0, match, pattern->limits);
    pcre2_match_data_free(match);
    return found >= 0;
}
