/* What a migration is asked to do. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* By which a migration tells its connections from those of clients. */
#define MIGRATE_CONNECTION_NAME "pgque-amqp migrate"

enum side { FROM, TO, SIDE_COUNT };

/* The strings last as long as the process. */
struct migration_settings {
    const char *api_urls[SIDE_COUNT];
    const char *amqp_urls[SIDE_COUNT]; /* or NULL, to follow the API's listeners */
    const char *authority_file;        /* or NULL */
    int64_t quiet_ms;                  /* for which nothing may happen at the source, at the end */
    bool knows_longest_delay;          /* the operator has chosen quiet_ms */
    bool skips_unsupported;
    bool renumbers;
    bool is_dry_run;
};

static inline const char *side_flag(enum side side)
{
    return side == FROM ? "--from" : "--to";
}
