#include "base/range_set.h"

#include <string.h>

#include "base/memory.h"

void range_set_free(struct range_set *set)
{
    free(set->ranges);
    *set = (struct range_set){0};
}

/* The index of the first range that ends after `value`. */
static size_t first_ending_after(const struct range_set *set, int64_t value)
{
    size_t low = 0;
    size_t high = set->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (set->ranges[middle].end > value)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* Puts `count` ranges in place of those from index `from` up to `to`. */
static void splice(struct range_set *set, size_t from, size_t to, const struct range *ranges,
                   size_t count)
{
    size_t tail = set->count - to;
    set->count = from + count + tail;
    set->ranges = grow_array(set->ranges, &set->capacity, set->count, sizeof *ranges);
    if (tail)
        memmove(set->ranges + from + count, set->ranges + to, tail * sizeof *ranges);
    if (count)
        memcpy(set->ranges + from, ranges, count * sizeof *ranges);
}

void range_set_assign(struct range_set *set, const struct range_set *source)
{
    splice(set, 0, set->count, source->ranges, source->count);
}

void range_set_add(struct range_set *set, int64_t start, int64_t end)
{
    if (start >= end)
        return;
    struct range merged = {start, end};
    size_t from = first_ending_after(set, start);
    if (from > 0 && set->ranges[from - 1].end == start)
        from--;
    size_t to = from;
    for (; to < set->count && set->ranges[to].start <= end; to++) {
        if (set->ranges[to].start < merged.start)
            merged.start = set->ranges[to].start;
        if (set->ranges[to].end > merged.end)
            merged.end = set->ranges[to].end;
    }
    splice(set, from, to, &merged, 1);
}

void range_set_remove(struct range_set *set, int64_t start, int64_t end)
{
    size_t from = first_ending_after(set, start);
    size_t to = from;
    while (to < set->count && set->ranges[to].start < end)
        to++;
    if (start >= end || from == to)
        return;
    struct range kept[2];
    size_t count = 0;
    if (set->ranges[from].start < start)
        kept[count++] = (struct range){set->ranges[from].start, start};
    if (set->ranges[to - 1].end > end)
        kept[count++] = (struct range){end, set->ranges[to - 1].end};
    splice(set, from, to, kept, count);
}

void range_set_add_all(struct range_set *set, const struct range_set *other)
{
    for (size_t i = 0; i < other->count; i++)
        range_set_add(set, other->ranges[i].start, other->ranges[i].end);
}

void range_set_remove_all(struct range_set *set, const struct range_set *other)
{
    for (size_t i = 0; i < other->count; i++)
        range_set_remove(set, other->ranges[i].start, other->ranges[i].end);
}

void range_set_keep(struct range_set *set, const struct range_set *other)
{
    int64_t gap_start = INT64_MIN;
    for (size_t i = 0; i < other->count; i++) {
        range_set_remove(set, gap_start, other->ranges[i].start);
        gap_start = other->ranges[i].end;
    }
    range_set_remove(set, gap_start, RANGE_OPEN);
}

bool range_set_contains(const struct range_set *set, int64_t value)
{
    size_t index = first_ending_after(set, value);
    return index < set->count && set->ranges[index].start <= value;
}

int64_t range_set_least(const struct range_set *set)
{
    return set->count ? set->ranges[0].start : RANGE_OPEN;
}

int64_t range_set_least_shared(const struct range_set *a, const struct range_set *b)
{
    for (size_t i = 0; i < a->count; i++) {
        struct range mine = a->ranges[i];
        size_t index = first_ending_after(b, mine.start);
        if (index < b->count && b->ranges[index].start < mine.end)
            return mine.start > b->ranges[index].start ? mine.start : b->ranges[index].start;
    }
    return RANGE_OPEN;
}
