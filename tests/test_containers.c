#include "base/heap.h"
#include "base/ring.h"
#include "test.h"

TEST(heap_gives_the_least_through_random_adds_and_removes)
{
    struct heap_node nodes[50] = {0};
    bool present[COUNT_OF(nodes)] = {0};
    struct heap heap = {0};
    for (unsigned seed = 1, step = 0; step < 10000; step++) {
        unsigned i = draw(&seed, COUNT_OF(nodes));
        heap_remove(&heap, &nodes[i]);
        nodes[i].key = (int64_t)draw(&seed, 100) - 50;
        present[i] = draw(&seed, 3);
        if (present[i])
            heap_add(&heap, &nodes[i]);
        int64_t least = INT64_MAX;
        for (i = 0; i < COUNT_OF(nodes); i++)
            if (present[i] && nodes[i].key < least)
                least = nodes[i].key;
        if (!EXPECT_NUMBER(heap.count ? heap_least(&heap)->key : INT64_MAX, least))
            break;
    }
    for (size_t i = 0; i < COUNT_OF(nodes); i++)
        heap_remove(&heap, &nodes[i]);
    EXPECT(heap_least(&heap) == NULL);
}

TEST(ring_keeps_order_as_it_wraps_grows_and_shrinks)
{
    enum { STEPS = 20000 };
    struct ring ring = {0};
    unsigned seed = 1;
    int pushed = 0;
    int popped = 0;
    size_t largest = 0;
    for (int step = 0; step < STEPS || ring.count; step++) {
        if (ring.count == 0 || draw(&seed, 4) < (step < STEPS ? 3U : 1U))
            *RING_PUSH(&ring, int) = pushed++;
        else if (EXPECT_NUMBER(*RING_AT(&ring, 0, int), popped++))
            RING_POP(&ring, int);
        else
            break;
        largest = ring.capacity > largest ? ring.capacity : largest;
    }
    EXPECT_NUMBER(popped, pushed);
    EXPECT(ring.capacity < largest);
    ring_free(&ring);
}

struct visits {
    int64_t last_key;
    size_t count;
};

static bool visit_up_to_40(struct heap_node *node, void *context)
{
    struct visits *visits = context;
    EXPECT_NUMBER(node->key, visits->last_key + 1);
    visits->last_key = node->key;
    visits->count++;
    return node->key < 40;
}

static size_t count_visits(const struct heap *heap, size_t most)
{
    struct visits visits = {0};
    heap_visit_least(heap, most, visit_up_to_40, &visits);
    return visits.count;
}

TEST(heap_is_visited_in_order_up_to_each_limit)
{
    struct heap_node nodes[100];
    struct heap heap = {0};
    EXPECT_NUMBER(count_visits(&heap, 10), 0);
    for (size_t i = 0; i < COUNT_OF(nodes); i++) {
        nodes[i] = (struct heap_node){.key = (int64_t)(i * 37 % 100 + 1)};
        heap_add(&heap, &nodes[i]);
    }
    EXPECT_NUMBER(count_visits(&heap, 7), 7);
    EXPECT_NUMBER(count_visits(&heap, 1000), 40);
    for (size_t i = 0; i < COUNT_OF(nodes); i++)
        if (nodes[i].key > 25)
            heap_remove(&heap, &nodes[i]);
    EXPECT_NUMBER(count_visits(&heap, 1000), 25);
    free(heap.nodes);
}
