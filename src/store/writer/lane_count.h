/* How many extra lanes are used. One more helps only if PostgreSQL has cores and disk to spare,
 * which nothing tells. So now and then one more, or one fewer, is tried for a period, and the
 * throughput decides. Times are in milliseconds. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* One committed transaction. */
struct lane_sample {
    int64_t started_at;
    int64_t ended_at;
    size_t bytes;
    bool is_divisible;  /* another lane could have done a part of it, or what waited behind it */
    bool is_extra;      /* of an extra lane */
    bool is_warming_up; /* it had to prepare many of its inserts */
};

struct lane_period {
    int64_t started_at;
    size_t commits;
    size_t bytes;
    int64_t divisible_ms;
    int64_t extra_ms;
};

/* All zero but for `period.started_at` uses none. */
struct lane_count {
    size_t used;
    size_t settled; /* differs from `used` during a trial */
    double settled_rate;
    bool tries_fewer; /* next */
    unsigned pause;   /* in periods, after a trial that has added no lane. It doubles each time */
    unsigned pause_left;
    unsigned periods_unconnected; /* in which it would have tried one more */
    struct lane_period period;    /* starts again after a pause or a warm-up, which tell nothing */
    int64_t last_ended_at;
    int64_t reviewed_at; /* when a period last ran to its end */
};

/* `connected` lanes could be used. Returns whether it would try one more than those. */
bool lane_count_note(struct lane_count *count, struct lane_sample sample, size_t connected);
