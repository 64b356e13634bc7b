/* Ticks queues that have new events, and moves the consumer `amqp` after each save. Our own reads
 * need neither: ticks are for SQL subscribers, for rotation, and to cut backlogs into slices. */
#pragma once

#include "base/list.h"
#include "base/timer.h"

struct postgres_store;

struct ticker {
    struct list to_tick;
    struct list to_advance;
    struct timer timer;
    bool is_passing;
    int64_t rests_until;
    int64_t round_at;
    int64_t swept_at;
    int64_t others_ticked_at;
};

void ticker_init(struct postgres_store *store);
void ticker_free(struct postgres_store *store);

/* Has the next pass come soon if there is work for it. */
void ticker_flush(struct postgres_store *store);
