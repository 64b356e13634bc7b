#include "base/ring.h"

#include <string.h>

#include "base/memory.h"

void ring_resize(struct ring *ring, size_t capacity, size_t item_size)
{
    char *items = allocate(capacity * item_size);
    for (size_t i = 0; i < ring->count; i++)
        memcpy(items + i * item_size, ring_at(ring, i, item_size), item_size);
    free(ring->items);
    *ring = (struct ring){.items = items, .count = ring->count, .capacity = capacity};
}

void ring_free(struct ring *ring)
{
    free(ring->items);
    *ring = (struct ring){0};
}
