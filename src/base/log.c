#include "base/log.h"

#include <ctype.h>
#include <jansson.h>
#include <stdarg.h>
#include <stdio.h>
#include <time.h>

#include "base/printable.h"

enum { LOG_TEXT_MAX = 2048, TIME_SIZE = 48 };

static enum log_level threshold = LOG_LEVEL_INFO;
static bool writes_json;

const char *log_level_name(enum log_level level)
{
    static const char *const names[] = {"debug", "info", "warning", "error"};
    return names[level];
}

void log_set_level(enum log_level level)
{
    threshold = level;
}

void log_set_json(bool json)
{
    writes_json = json;
}

static void format_time(char stamp[static TIME_SIZE])
{
    struct timespec now;
    struct tm utc;
    clock_gettime(CLOCK_REALTIME, &now);
    size_t length = strftime(stamp, TIME_SIZE, "%Y-%m-%dT%H:%M:%S", gmtime_r(&now.tv_sec, &utc));
    snprintf(stamp + length, TIME_SIZE - length, ".%03ldZ", now.tv_nsec / 1000000);
}

/* False when there is no memory for it. */
static bool write_json(const char *stamp, const char *level, const char *message)
{
    json_t *event = json_pack("{s:s, s:s, s:s}", "time", stamp, "level", level, "message", message);
    char *line = json_dumps(event, JSON_COMPACT);
    json_decref(event);
    if (!line)
        return false;
    fprintf(stderr, "%s\n", line);
    free(line);
    return true;
}

void log_write(enum log_level level, const char *format, ...)
{
    if (level < threshold)
        return;
    char text[LOG_TEXT_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    char message[PRINTABLE_SIZE(sizeof text)];
    printable_write(message, bytes_of_text(text));
    char stamp[TIME_SIZE];
    format_time(stamp);
    if (!writes_json || !write_json(stamp, log_level_name(level), message))
        fprintf(stderr, "%s %s %s\n", stamp, log_level_name(level), message);
}

void log_fatal(const struct problem *problem)
{
    if (writes_json) {
        log_error("%s", problem->text);
        return;
    }
    char message[PRINTABLE_SIZE(sizeof problem->text)];
    printable_write(message, bytes_of_text(problem->text));
    fprintf(stderr, "pgque-amqp: %s\n", message);
}

bool problem_set(struct problem *problem, const char *format, ...)
{
    char text[sizeof problem->text];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    char *out = problem->text;
    for (const char *in = text; *in; in++) {
        if (!isspace((unsigned char)*in))
            *out++ = *in;
        else if (in[1] && !isspace((unsigned char)in[1]))
            *out++ = ' ';
    }
    *out = '\0';
    return false;
}
