#include "store/catalog/reports.h"

#include <stdio.h>

#include "base/memory.h"

enum { MOST_WAITING_QUESTIONS = 64 };

struct report {
    store_answer_fn *done;
    void *context;
};

/* How many bytes at the start are sure to be whole characters. */
static size_t utf8_prefix(struct bytes text)
{
    size_t length = 0;
    while (length < text.size && text.data[length] < 0x80)
        length++;
    if (length)
        return length;
    length = text.data[0] < 0xE0 ? 2 : text.data[0] < 0xF0 ? 3 : 4;
    return length <= text.size && bytes_are_utf8(bytes_at(text.data, length)) ? length : 0;
}

/* A SQL_ASCII database may put any bytes into the strings. Those that are not UTF-8 are spelled
 * out, as in the log. */
static json_t *parse_answer(struct bytes text, json_error_t *error)
{
    struct buffer valid = {0};
    while (text.size) {
        size_t length = utf8_prefix(text);
        char escape[sizeof "\\\\xff"];
        if (!length)
            snprintf(escape, sizeof escape, "\\\\x%02x", text.data[0]);
        buffer_add(&valid, length ? bytes_at(text.data, length) : bytes_of_text(escape));
        text = bytes_after(text, length ? length : 1);
    }
    json_t *answer = json_loadb((const char *)valid.data, valid.size, JSON_DECODE_ANY, error);
    buffer_free(&valid);
    return answer;
}

static void on_answered(void *context, PGresult *const *results, const struct failure *failure)
{
    struct report report = *(struct report *)context;
    free(context);
    if (failure) {
        report.done(report.context, NULL, failure->problem.text);
        return;
    }
    struct row row = row_of(results[0], 0);
    json_error_t error;
    json_t *answer = parse_answer(row_bytes(&row), &error);
    report.done(report.context, answer, answer ? NULL : error.text);
    json_decref(answer);
}

const char *reports_ask(struct pg_connection *connection, const char *question,
                        const json_t *arguments, store_answer_fn *done, void *context)
{
    if (!connection->is_up)
        return OUTAGE_REASON;
    if (connection->requests >= MOST_WAITING_QUESTIONS)
        return "too many requests are waiting for PostgreSQL";
    struct report *report = allocate(sizeof *report);
    *report = (struct report){done, context};
    struct parameters parameters = {0};
    parameter_owned_text(&parameters, json_dumps(arguments, JSON_COMPACT));
    pg_send(connection, question, &parameters);
    pg_commit(connection, on_answered, report);
    return NULL;
}
