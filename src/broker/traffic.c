#include "broker/traffic.h"

#include "base/memory.h"

void traffic_begin_period(struct traffic **owned, int64_t now)
{
    if (!*owned)
        *owned = allocate_zeroed(sizeof **owned);
    struct traffic *traffic = *owned;
    bool follows_at_once = now < traffic->period_end + TRAFFIC_PERIOD_MS;
    for (size_t kind = 0; kind < TRAFFIC_KIND_COUNT; kind++) {
        uint32_t total = (uint32_t)traffic->totals[kind];
        traffic->at_last_start[kind] = follows_at_once ? traffic->at_start[kind] : total;
        traffic->at_start[kind] = total;
    }
    traffic->period_end = now - now % TRAFFIC_PERIOD_MS + TRAFFIC_PERIOD_MS;
}

void traffic_read(struct traffic *traffic, const struct clock *clock, struct traffic_sum *sum)
{
    if (!traffic)
        return;
    if (clock->now >= traffic->period_end)
        traffic_begin_period(&traffic, clock->now);
    for (size_t kind = 0; kind < TRAFFIC_KIND_COUNT; kind++) {
        sum->totals[kind] += traffic->totals[kind];
        sum->in_last_period[kind] += traffic->at_start[kind] - traffic->at_last_start[kind];
    }
}
