/* Counts of what happens to messages, with their rates. A rate is that of the last whole period.
 * Periods end when something is counted or read, so what is idle costs no timer and no scan. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/timer.h"

enum { TRAFFIC_PERIOD_MS = 5000 };

enum traffic_kind {
    TRAFFIC_PUBLISH,
    TRAFFIC_PUBLISH_TO_CONFIRM,
    TRAFFIC_ROUTE, /* once for each queue that a publish reaches */
    TRAFFIC_CONFIRM,
    TRAFFIC_RETURN_UNROUTABLE,
    TRAFFIC_DROP_UNROUTABLE,
    TRAFFIC_DELIVER,
    TRAFFIC_DELIVER_NO_ACK,
    TRAFFIC_GET,
    TRAFFIC_GET_NO_ACK,
    TRAFFIC_GET_EMPTY,
    TRAFFIC_REDELIVER,
    TRAFFIC_ACK,
    TRAFFIC_DUPLICATE,
    TRAFFIC_RECEIVED_BYTES, /* by connections */
    TRAFFIC_SENT_BYTES,
    TRAFFIC_KIND_COUNT
};

/* Its owner holds a pointer that is NULL until the first count, and frees it. */
struct traffic {
    int64_t period_end;
    uint64_t totals[TRAFFIC_KIND_COUNT];
    /* The low bits of the totals when this period and the last began. */
    uint32_t at_start[TRAFFIC_KIND_COUNT];
    uint32_t at_last_start[TRAFFIC_KIND_COUNT];
};

void traffic_begin_period(struct traffic **owned, int64_t now);

static inline void traffic_add(struct traffic **traffic, const struct clock *clock,
                               enum traffic_kind kind, size_t count)
{
    if (!*traffic || clock->now >= (*traffic)->period_end)
        traffic_begin_period(traffic, clock->now);
    (*traffic)->totals[kind] += count;
}

/* Readings of any number of owners, added up. All zero to begin with. */
struct traffic_sum {
    uint64_t totals[TRAFFIC_KIND_COUNT];
    uint64_t in_last_period[TRAFFIC_KIND_COUNT];
};

/* Accepts NULL for `traffic`. */
void traffic_read(struct traffic *traffic, const struct clock *clock, struct traffic_sum *sum);
