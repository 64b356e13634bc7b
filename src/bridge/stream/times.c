#include "bridge/stream/times.h"

enum { PARTS_OF_AGE = 100 };

void stream_times_begin(struct stream_times *times, int64_t from, int64_t end, int64_t now)
{
    stream_times_free(times);
    *times = (struct stream_times){
        .done = {1, from}, .open = {{now + 1, end}}, .open_count = 1, .now = now};
}

/* Halves the ages' digits while those differ, so that a young stream takes few seeks. */
static int64_t middle_of(int64_t start, int64_t end, int64_t now)
{
    uint64_t older = (uint64_t)(now + 2 - start);
    uint64_t younger = (uint64_t)(now + 2 - end);
    int shift = (__builtin_clzll(younger) - __builtin_clzll(older)) / 2;
    return shift ? now + 2 - (int64_t)(older >> shift) : start + (end - start) / 2;
}

int64_t stream_times_next_seek(struct stream_times *times)
{
    for (; times->open_count; times->open_count--) {
        struct time_mark end = times->open[times->open_count - 1];
        int64_t length = end.second - times->done.second;
        if (end.offset > times->done.offset) {
            if (length > 1 && length > (times->now - end.second) / PARTS_OF_AGE)
                return middle_of(times->done.second, end.second, times->now);
            *RING_PUSH(&times->marks, struct time_mark) = end;
            times->done.offset = end.offset;
        }
        times->done.second = end.second;
    }
    return 0;
}

void stream_times_note_seek(struct stream_times *times, int64_t second, int64_t offset)
{
    int64_t most = times->open[times->open_count - 1].offset;
    times->open[times->open_count++] = (struct time_mark){second, offset < most ? offset : most};
}

int64_t stream_times_take(struct stream_times *times, int64_t offset)
{
    while (times->marks.count) {
        const struct time_mark *mark = RING_AT(&times->marks, 0, struct time_mark);
        if (offset < mark->offset)
            return mark->second - 1;
        RING_POP(&times->marks, struct time_mark);
    }
    return 0;
}

void stream_times_free(struct stream_times *times)
{
    ring_free(&times->marks);
}
