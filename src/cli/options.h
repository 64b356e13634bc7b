/* The settings of `serve`, and the flags that set them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

#include "amqp/settings.h"
#include "base/address.h"
#include "broker/broker.h"
#include "net/tls.h"

/* Strings are borrowed from the arguments or are static. Exactly one of `database` and `data_dir`
 * is not NULL; an empty `database` leaves everything to libpq's environment. */
struct options {
    const char *database;
    const char *data_dir;
    int64_t database_timeout_ms;
    struct address listen; /* port 0 is off, in each of these */
    struct address tls_listen;
    struct address http;
    struct tls_settings tls;
    struct broker_limits limits;
    struct amqp_settings amqp;
    enum log_level log_level;
};

/* Fills `options` from the defaults and the arguments that follow `serve`. Of a repeated flag the
 * last counts. `problem` never quotes a value, since a misplaced one may hold a password. */
bool options_parse(struct options *options, int count, char *const *arguments,
                   struct problem *problem);

/* Lists every flag with its meaning and default. */
void options_print_help(FILE *out);

/* The length of the flag or command name that starts `argument`: the part that is safe to quote. */
int options_name_length(const char *argument);
