#include "base/heap.h"

#include "base/memory.h"

static void place(struct heap *heap, size_t index, struct heap_node *node)
{
    heap->nodes[index] = node;
    node->slot = index + 1;
}

/* Puts `node` in the hole at `index`, or wherever order takes the hole. */
static void sift(struct heap *heap, size_t index, struct heap_node *node)
{
    while (index > 0 && heap->nodes[(index - 1) / 2]->key > node->key) {
        place(heap, index, heap->nodes[(index - 1) / 2]);
        index = (index - 1) / 2;
    }
    for (size_t child; (child = 2 * index + 1) < heap->count; index = child) {
        if (child + 1 < heap->count && heap->nodes[child + 1]->key < heap->nodes[child]->key)
            child++;
        if (heap->nodes[child]->key >= node->key)
            break;
        place(heap, index, heap->nodes[child]);
    }
    place(heap, index, node);
}

void heap_add(struct heap *heap, struct heap_node *node)
{
    heap->nodes =
        grow_array(heap->nodes, &heap->capacity, heap->count + 1, sizeof(struct heap_node *));
    sift(heap, heap->count++, node);
}

void heap_remove(struct heap *heap, struct heap_node *node)
{
    if (!node->slot)
        return;
    struct heap_node *last = heap->nodes[--heap->count];
    if (last != node)
        sift(heap, node->slot - 1, last);
    node->slot = 0;
    if (heap->count == 0) {
        free(heap->nodes);
        *heap = (struct heap){0};
    }
}

/* A node whose parent has been visited, or the root. */
struct candidate {
    struct heap_node node;
    size_t index;
};

void heap_visit_least(const struct heap *heap, size_t most,
                      bool (*visit)(struct heap_node *node, void *context), void *context)
{
    most = most < heap->count ? most : heap->count;
    if (most == 0)
        return;
    struct candidate *candidates = allocate((2 * most + 1) * sizeof *candidates);
    struct candidate *next = candidates;
    struct heap frontier = {0};
    for (size_t index = 0; visit(heap->nodes[index], context) && --most;) {
        for (size_t child = 2 * index + 1; child <= 2 * index + 2 && child < heap->count; child++) {
            *next = (struct candidate){{.key = heap->nodes[child]->key}, child};
            heap_add(&frontier, &next++->node);
        }
        struct candidate *least = CONTAINER_OF(heap_least(&frontier), struct candidate, node);
        heap_remove(&frontier, &least->node);
        index = least->index;
    }
    free(frontier.nodes);
    free(candidates);
}
