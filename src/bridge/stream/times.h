/* Finds when a stream's messages got their offsets. AMQP does not tell, but a consumer can start at
 * a time, so this bisects the past by such seeks. To keep them few, a time is exact only to a
 * second or a hundredth of its age, and is rounded up. It does no I/O. */
#pragma once

#include <stdint.h>

#include "base/ring.h"

/* The first offset from that second on. */
struct time_mark {
    int64_t second;
    int64_t offset;
};

/* All zero knows no times. */
struct stream_times {
    struct time_mark done;     /* all before it is dated */
    struct time_mark open[64]; /* the ends of the intervals that are left, the earliest last */
    size_t open_count;
    int64_t now;
    struct ring marks; /* struct time_mark: the ends of the intervals that have messages */
};

/* For the offsets from `from` up to `end`. Forgets what was known. */
void stream_times_begin(struct stream_times *times, int64_t from, int64_t end, int64_t now);

/* The second to seek next, or 0 when all is known. */
int64_t stream_times_next_seek(struct stream_times *times);

/* `offset` is INT64_MAX if the seek has found nothing. */
void stream_times_note_seek(struct stream_times *times, int64_t second, int64_t offset);

/* In seconds since 1970, or 0 from `end` on. Forgets the times of lower offsets. */
int64_t stream_times_take(struct stream_times *times, int64_t offset);

void stream_times_free(struct stream_times *times);
