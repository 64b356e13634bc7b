/* An intrusive binary heap, least key first. All zero is an empty heap, and a node in no heap. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct heap_node {
    int64_t key;
    size_t slot; /* one more than its index in the heap */
};

struct heap {
    struct heap_node **nodes;
    size_t count;
    size_t capacity;
};

void heap_add(struct heap *heap, struct heap_node *node);

/* Harmless on a node that is in no heap. */
void heap_remove(struct heap *heap, struct heap_node *node);

/* Visits up to `most` nodes from the least on, for as long as `visit` returns true. It costs no
 * more in a large heap than in a small one. */
void heap_visit_least(const struct heap *heap, size_t most,
                      bool (*visit)(struct heap_node *node, void *context), void *context);

static inline struct heap_node *heap_least(const struct heap *heap)
{
    return heap->count ? heap->nodes[0] : NULL;
}
