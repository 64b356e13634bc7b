/* The model of a set is a word of bits. Its top bit stands for all values from there on. */
#include "base/range_set.h"
#include "test.h"

enum { TOP = 63 };

struct modelled {
    struct range_set set;
    uint64_t bits;
};

static int64_t least_bit(uint64_t bits)
{
    return bits ? __builtin_ctzll(bits) : RANGE_OPEN;
}

static bool agrees(const struct modelled *modelled)
{
    const struct range_set *set = &modelled->set;
    uint64_t found = 0;
    for (int value = 0; value <= TOP; value++)
        found |= (uint64_t)range_set_contains(set, value) << value;
    int runs = __builtin_popcountll(modelled->bits & ~(modelled->bits << 1));
    return EXPECT_NUMBER(found, modelled->bits) && EXPECT_NUMBER(set->count, runs) &&
           EXPECT_NUMBER(range_set_contains(set, RANGE_OPEN - 1), modelled->bits >> TOP) &&
           EXPECT_NUMBER(range_set_least(set), least_bit(modelled->bits));
}

/* The range may be empty, or open. */
static void change_a_range(struct modelled *modelled, unsigned *seed)
{
    int64_t start = draw(seed, TOP);
    int64_t end = start + draw(seed, draw(seed, 8) ? 5 : 30);
    uint64_t bits = UINT64_MAX << start;
    if (end > TOP)
        end = RANGE_OPEN;
    else
        bits &= ~(UINT64_MAX << end);
    bool adds = draw(seed, 2);
    (adds ? range_set_add : range_set_remove)(&modelled->set, start, end);
    modelled->bits = adds ? modelled->bits | bits : modelled->bits & ~bits;
}

static void change(struct modelled *one, const struct modelled *other, unsigned *seed)
{
    switch (draw(seed, 40)) {
    case 0:
        range_set_add_all(&one->set, &other->set);
        one->bits |= other->bits;
        break;
    case 1:
        range_set_remove_all(&one->set, &other->set);
        one->bits &= ~other->bits;
        break;
    case 2:
        range_set_keep(&one->set, &other->set);
        one->bits &= other->bits;
        break;
    case 3:
        range_set_assign(&one->set, &other->set);
        one->bits = other->bits;
        break;
    default:
        change_a_range(one, seed);
    }
}

TEST(range_set_agrees_with_a_word_of_bits)
{
    for (unsigned run = 1, same = true; same && run <= 100; run++) {
        struct modelled sets[2] = {0};
        for (unsigned seed = run, step = 0; same && step < 200; step++) {
            unsigned i = draw(&seed, 2);
            change(&sets[i], &sets[!i], &seed);
            same = agrees(&sets[i]) &&
                   EXPECT_NUMBER(range_set_least_shared(&sets[0].set, &sets[1].set),
                                 least_bit(sets[0].bits & sets[1].bits));
        }
        range_set_free(&sets[0].set);
        range_set_free(&sets[1].set);
    }
}
