/* The count of memory that grows with traffic: messages, their places in queues, and buffers. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct meter {
    size_t used;
    size_t limit;
    size_t located; /* the part of `used` that tells where backlogs' events are stored */
};

/* Above this, durable queues keep in memory only what they are about to deliver. */
static inline bool memory_is_tight(const struct meter *meter)
{
    return meter->used > meter->limit / 8 * 3;
}

/* Above this, nothing may grow. The rest of the limit is for the allocator's waste and for
 * transactions on their way to and from PostgreSQL. */
static inline bool memory_is_full_without(const struct meter *meter, size_t part)
{
    return meter->used > meter->limit / 4 * 3 + part;
}

static inline bool memory_is_full(const struct meter *meter)
{
    return memory_is_full_without(meter, 0);
}
