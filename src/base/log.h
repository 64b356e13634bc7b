/* One line for each event, on standard error. */
#pragma once

#include <stdbool.h>

enum log_level { LOG_LEVEL_DEBUG, LOG_LEVEL_INFO, LOG_LEVEL_WARNING, LOG_LEVEL_ERROR };

const char *log_level_name(enum log_level level);
void log_set_level(enum log_level level);

/* Makes each line a JSON object with "time", "level" and "message". */
void log_set_json(bool json);

/* The formatted text is made printable, so that a client's name for a queue cannot forge a line. */
void log_write(enum log_level level, const char *format, ...) __attribute__((format(printf, 2, 3)));

#define log_debug(...) log_write(LOG_LEVEL_DEBUG, __VA_ARGS__)
#define log_info(...) log_write(LOG_LEVEL_INFO, __VA_ARGS__)
#define log_warning(...) log_write(LOG_LEVEL_WARNING, __VA_ARGS__)
#define log_error(...) log_write(LOG_LEVEL_ERROR, __VA_ARGS__)

/* Why something could not be done, and the remedy, as one line for a person. */
struct problem {
    char text[1024];
};

/* Fills `problem`, folding line breaks into spaces. Returns false, for `return problem_set(...)`.
 */
bool problem_set(struct problem *problem, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* The line with which the program ends after a failure. */
void log_fatal(const struct problem *problem);
