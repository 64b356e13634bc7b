/* Counts of values by size, in buckets whose bounds double. All zero is an empty one. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { HISTOGRAM_BOUNDS = 16 };

struct histogram {
    uint64_t counts[HISTOGRAM_BOUNDS + 1]; /* the last has no bound */
    double sum;
};

/* Bucket N takes what is at most `first_bound` times 2 to the N, and fits no earlier one. */
static inline void histogram_add(struct histogram *histogram, double first_bound, double value)
{
    size_t bucket = 0;
    while (bucket < HISTOGRAM_BOUNDS && value > first_bound * (1 << bucket))
        bucket++;
    histogram->counts[bucket]++;
    histogram->sum += value;
}
