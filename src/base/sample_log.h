/* An hour of samples. One timeline says when samples were taken, and each object has a log that
 * holds its values only where they changed, so an idle object has one short record. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
    SAMPLE_PERIOD_MS = 5000,
    ALL_SAMPLES_MS = 600000, /* for so long, every sample is kept */
    OLD_SAMPLE_PERIOD_MS = 60000,
    OLD_SAMPLES_MS = 3600000,
    MOST_SAMPLES = ALL_SAMPLES_MS / SAMPLE_PERIOD_MS + 1 +
                   (OLD_SAMPLES_MS - ALL_SAMPLES_MS) / OLD_SAMPLE_PERIOD_MS,
    SAMPLE_WIDTH = 20,
};

/* A pass samples every object once. Passes are numbered from 1. */
struct sample_time {
    uint32_t pass;
    int64_t time; /* on the wall clock; a multiple of SAMPLE_PERIOD_MS */
};

/* All zero is empty. */
struct timeline {
    struct sample_time times[MOST_SAMPLES]; /* oldest first */
    size_t count;
};

/* Forgets what is now too old, and what is not earlier because the clock was set back. */
void timeline_add(struct timeline *timeline, struct sample_time latest);

struct sample {
    uint64_t values[SAMPLE_WIDTH];
};

/* All zero is empty. */
struct sample_log {
    uint8_t *records;
    uint32_t size;
    uint32_t last; /* where the last record starts */
};

/* Must be called in every pass from the object's first on. Now and then it drops the records that
 * `timeline` no longer needs, so there are at most 13 more than MOST_SAMPLES. */
void sample_log_add(struct sample_log *log, const struct timeline *timeline, uint32_t pass,
                    const struct sample *sample);

void sample_log_free(struct sample_log *log);

/* Set `log`, and leave the rest zero. The log must not change while it is read. */
struct sample_log_reader {
    const struct sample_log *log;
    uint32_t next;
    struct sample sample;
};

/* NULL for a pass before the object's first. `pass` must not fall from one call to the next. */
const struct sample *sample_log_read(struct sample_log_reader *reader, uint32_t pass);
