/* A first-in, first-out array of equal items, with access by index. All zero is an empty ring.
 * Pushing and popping may move the items. */
#pragma once

#include <stddef.h>

struct ring {
    char *items;
    size_t first;
    size_t count;
    size_t capacity; /* zero or a power of two */
};

void ring_resize(struct ring *ring, size_t capacity, size_t item_size);
void ring_free(struct ring *ring);

static inline void *ring_at(const struct ring *ring, size_t index, size_t item_size)
{
    return ring->items + ((ring->first + index) & (ring->capacity - 1)) * item_size;
}

static inline void *ring_push(struct ring *ring, size_t item_size)
{
    if (ring->count == ring->capacity)
        ring_resize(ring, ring->capacity ? 2 * ring->capacity : 4, item_size);
    return ring_at(ring, ring->count++, item_size);
}

static inline void ring_pop(struct ring *ring, size_t item_size)
{
    enum { SHRINKS_ABOVE = 2048 };
    ring->first++;
    ring->count--;
    if (ring->capacity > SHRINKS_ABOVE && ring->count < ring->capacity / 8)
        ring_resize(ring, ring->capacity / 2, item_size);
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define RING_AT(ring, index, type) ((type *)ring_at(ring, index, sizeof(type)))
#define RING_PUSH(ring, type) ((type *)ring_push(ring, sizeof(type)))
#define RING_POP(ring, type) ring_pop(ring, sizeof(type))
/* NOLINTEND(bugprone-macro-parentheses) */
