/* What came of a client's request. Errors are values that carry their AMQP code. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum reply_code {
    REPLY_NONE = 0,
    /* Not an AMQP code. Nothing was done; ask again when the session is resumed. */
    REPLY_NOT_YET = 1,
    REPLY_NO_ROUTE = 312,
    REPLY_CONNECTION_FORCED = 320,
    REPLY_ACCESS_REFUSED = 403,
    REPLY_NOT_FOUND = 404,
    REPLY_RESOURCE_LOCKED = 405,
    REPLY_PRECONDITION_FAILED = 406,
    REPLY_FRAME_ERROR = 501,
    REPLY_SYNTAX_ERROR = 502,
    REPLY_COMMAND_INVALID = 503,
    REPLY_CHANNEL_ERROR = 504,
    REPLY_UNEXPECTED_FRAME = 505,
    REPLY_RESOURCE_ERROR = 506,
    REPLY_NOT_ALLOWED = 530,
    REPLY_NOT_IMPLEMENTED = 540,
    REPLY_INTERNAL_ERROR = 541,
};

struct outcome {
    enum reply_code code;
    char *text; /* for an error, its reply text; whoever reports the error frees it */
};

#define DONE ((struct outcome){REPLY_NONE, NULL})
#define NOT_YET ((struct outcome){REPLY_NOT_YET, NULL})

/* Returns from the calling function unless `expression` gives DONE. */
#define TRY(expression)                                                                            \
    do {                                                                                           \
        struct outcome tried = (expression);                                                       \
        if (tried.code)                                                                            \
            return tried;                                                                          \
    } while (0)

/* The text starts with the code's name, and is cut to a short string as RabbitMQ cuts it. */
struct outcome refuse(enum reply_code code, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* An error's text without the code's name. Borrowed from `error`. */
const char *outcome_cause(struct outcome error);

static inline bool closes_connection(struct outcome outcome)
{
    return outcome.code >= REPLY_FRAME_ERROR || outcome.code == REPLY_CONNECTION_FORCED;
}
