#include "broker/outcome.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/bytes.h"
#include "base/memory.h"

enum { SHORT_STRING_MAX = 255 };

static const char *const names[] = {
    [REPLY_CONNECTION_FORCED] = "CONNECTION_FORCED",
    [REPLY_ACCESS_REFUSED] = "ACCESS_REFUSED",
    [REPLY_NOT_FOUND] = "NOT_FOUND",
    [REPLY_RESOURCE_LOCKED] = "RESOURCE_LOCKED",
    [REPLY_PRECONDITION_FAILED] = "PRECONDITION_FAILED",
    [REPLY_FRAME_ERROR] = "FRAME_ERROR",
    [REPLY_SYNTAX_ERROR] = "SYNTAX_ERROR",
    [REPLY_COMMAND_INVALID] = "COMMAND_INVALID",
    [REPLY_CHANNEL_ERROR] = "CHANNEL_ERROR",
    [REPLY_UNEXPECTED_FRAME] = "UNEXPECTED_FRAME",
    [REPLY_RESOURCE_ERROR] = "RESOURCE_ERROR",
    [REPLY_NOT_ALLOWED] = "NOT_ALLOWED",
    [REPLY_NOT_IMPLEMENTED] = "NOT_IMPLEMENTED",
    [REPLY_INTERNAL_ERROR] = "INTERNAL_ERROR",
};

struct outcome refuse(enum reply_code code, const char *format, ...)
{
    char cause[SHORT_STRING_MAX + 1];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);

    char *text = format_text("%s - %s", names[code], cause);
    if (strlen(text) > SHORT_STRING_MAX) {
        /* Clients decode it. */
        struct bytes kept =
            bytes_cut_between_characters(bytes_of_text(text), SHORT_STRING_MAX - strlen("..."));
        memcpy(text + kept.size, "...", sizeof "...");
    }
    return (struct outcome){code, text};
}

const char *outcome_cause(struct outcome error)
{
    return strstr(error.text, " - ") + strlen(" - ");
}
