#include "base/sample_log.h"

#include <assert.h>
#include <string.h>

#include "base/memory.h"

/* A record is its size in a byte, the first pass that it holds for, and then each value that is not
 * zero: its index in a byte, and its bits in sevens, lowest first. */
enum {
    HEAD_SIZE = 1 + sizeof(uint32_t),
    MOST_RECORD_SIZE = HEAD_SIZE + SAMPLE_WIDTH * 11,
    MORE_BITS = 0x80,
    PASSES_BETWEEN_TRIMS = 12,
};
static_assert(MOST_RECORD_SIZE <= UINT8_MAX, "a record's size is one byte");

static bool is_kept(int64_t time, int64_t latest)
{
    return time < latest &&
           latest - time <= (time % OLD_SAMPLE_PERIOD_MS ? ALL_SAMPLES_MS : OLD_SAMPLES_MS);
}

void timeline_add(struct timeline *timeline, struct sample_time latest)
{
    size_t kept = 0;
    for (size_t i = 0; i < timeline->count; i++)
        if (is_kept(timeline->times[i].time, latest.time))
            timeline->times[kept++] = timeline->times[i];
    assert(kept < MOST_SAMPLES);
    timeline->times[kept] = latest;
    timeline->count = kept + 1;
}

static uint32_t pass_of(const uint8_t *record)
{
    uint32_t pass;
    memcpy(&pass, record + 1, sizeof pass);
    return pass;
}

static void encode(uint8_t *record, uint32_t pass, const struct sample *sample)
{
    uint8_t *at = record + HEAD_SIZE;
    for (size_t i = 0; i < SAMPLE_WIDTH; i++) {
        uint64_t value = sample->values[i];
        if (!value)
            continue;
        *at++ = (uint8_t)i;
        for (; value >= MORE_BITS; value >>= 7)
            *at++ = (uint8_t)(value | MORE_BITS);
        *at++ = (uint8_t)value;
    }
    record[0] = (uint8_t)(at - record);
    memcpy(record + 1, &pass, sizeof pass);
}

static void decode(const uint8_t *record, struct sample *sample)
{
    *sample = (struct sample){0};
    for (const uint8_t *at = record + HEAD_SIZE; at < record + record[0];) {
        uint64_t *value = &sample->values[*at++];
        unsigned shift = 0;
        for (; *at >= MORE_BITS; shift += 7)
            *value |= (uint64_t)(*at++ - MORE_BITS) << shift;
        *value |= (uint64_t)*at++ << shift;
    }
}

static bool have_same_values(const uint8_t *one, const uint8_t *other)
{
    return one[0] == other[0] &&
           memcmp(one + HEAD_SIZE, other + HEAD_SIZE, one[0] - (size_t)HEAD_SIZE) == 0;
}

/* Keeps the last record, and each that holds for a pass of the timeline. */
static void trim(struct sample_log *log, const struct timeline *timeline)
{
    const struct sample_time *time = timeline->times;
    const struct sample_time *end = time + timeline->count;
    uint32_t kept = 0;
    for (uint32_t at = 0, size; at < log->size; at += size) {
        const uint8_t *record = log->records + at;
        size = record[0];
        while (time < end && time->pass < pass_of(record))
            time++;
        if (at + size < log->size && (time == end || time->pass >= pass_of(record + size)))
            continue;
        memmove(log->records + kept, record, size);
        log->last = kept;
        kept += size;
    }
    log->size = kept;
    log->records = reallocate(log->records, kept);
}

void sample_log_add(struct sample_log *log, const struct timeline *timeline, uint32_t pass,
                    const struct sample *sample)
{
    if (log->last && pass % PASSES_BETWEEN_TRIMS == 0)
        trim(log, timeline);
    uint8_t record[MOST_RECORD_SIZE];
    encode(record, pass, sample);
    if (log->size && have_same_values(record, log->records + log->last))
        return;
    log->last = log->size;
    log->size += record[0];
    log->records = reallocate(log->records, log->size);
    memcpy(log->records + log->last, record, record[0]);
}

void sample_log_free(struct sample_log *log)
{
    free(log->records);
}

const struct sample *sample_log_read(struct sample_log_reader *reader, uint32_t pass)
{
    const struct sample_log *log = reader->log;
    const uint8_t *found = NULL;
    while (reader->next < log->size && pass_of(log->records + reader->next) <= pass) {
        found = log->records + reader->next;
        reader->next += found[0];
    }
    if (found)
        decode(found, &reader->sample);
    return reader->next ? &reader->sample : NULL;
}
