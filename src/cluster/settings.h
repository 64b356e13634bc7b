/* How this server reaches the main database, and how other servers reach it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "store/catalog/first_user.h"

/* Its strings are borrowed. */
struct cluster_settings {
    const char *conninfo;
    int64_t timeout_ms;
    size_t publish_lanes; /* in each database */
    int64_t wait_until;   /* for a PostgreSQL that is not up at the start */
    struct first_user first_user;
    const char *node_name;
    const char *host; /* numeric; empty for the address that PostgreSQL sees */
    uint16_t port;
    bool uses_tls;
};
