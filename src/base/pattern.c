#include "base/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "base/memory.h"

enum { MOST_STEPS = 20000, MOST_HEAP_KIB = 1024 };

struct pattern {
    pcre2_code *code;
    pcre2_match_context *limits;
};

struct pattern *pattern_compile(struct bytes text, struct problem *problem)
{
    int error;
    PCRE2_SIZE offset;
    pcre2_code *code = pcre2_compile(text.data, text.size, 0, &error, &offset, NULL);
    if (!code) {
        PCRE2_UCHAR cause[128];
        pcre2_get_error_message(error, cause, sizeof cause);
        problem_set(problem, "'%.*s' is not a regular expression: %s at offset %zu",
                    PRINT_BYTES(text), cause, offset);
        return NULL;
    }
    struct pattern *pattern = allocate(sizeof *pattern);
    *pattern = (struct pattern){code, pcre2_match_context_create(NULL)};
    pcre2_set_match_limit(pattern->limits, MOST_STEPS);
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

bool pattern_matches(const struct pattern *pattern, struct bytes subject)
{
    pcre2_match_data *match = pcre2_match_data_create(1, NULL);
    int found =
        pcre2_match(pattern->code, subject.data, subject.size, 0, 0, match, pattern->limits);
    pcre2_match_data_free(match);
    return found >= 0;
}
