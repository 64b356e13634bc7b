/* Reads have two connections, so that none that is sure to be short waits behind a long one. */
#pragma once

#include "store/pg/connection.h"

enum { SHORT_READ_BYTES = 5 << 20 }; /* more than a window of small messages */

struct read_connections {
    struct pg_connection *for_short;
    struct pg_connection *for_long;
};

/* Reads are started only while the one for short reads is up. */
static inline struct pg_connection *read_connection(const struct read_connections *connections,
                                                    bool may_be_long)
{
    return may_be_long && connections->for_long->is_up ? connections->for_long
                                                       : connections->for_short;
}
