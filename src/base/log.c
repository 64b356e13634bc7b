#include "base/log.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <time.h>

enum { LOG_TEXT_MAX = 2048 };

static enum log_level threshold = LOG_LEVEL_INFO;
static const char *const level_names[] = {"debug", "info", "warning", "error"};

void log_set_level(enum log_level level)
{
    threshold = level;
}

static void escape_controls(const char *text, char *out)
{
    for (; *text; text++) {
        if (iscntrl((unsigned char)*text))
            out += sprintf(out, "\\x%02x", (unsigned char)*text);
        else
            *out++ = *text;
    }
    *out = '\0';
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
    char escaped[4 * LOG_TEXT_MAX];
    escape_controls(text, escaped);

    struct timespec now;
    struct tm utc;
    char stamp[32];
    clock_gettime(CLOCK_REALTIME, &now);
    strftime(stamp, sizeof stamp, "%Y-%m-%dT%H:%M:%S", gmtime_r(&now.tv_sec, &utc));
    fprintf(stderr, "%s.%03ldZ %s %s\n", stamp, now.tv_nsec / 1000000, level_names[level], escaped);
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
