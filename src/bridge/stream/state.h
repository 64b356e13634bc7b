/* What the parts of a stream's copy share. */
#pragma once

#include "bridge/stream/settings.h"
#include "bridge/stream/survey.h"
#include "bridge/stream/times.h"

struct stream_copy {
    struct stream_copy_settings settings;
    struct stream_copy_status status;
    struct event *timer; /* for the next start, look or stop */
    struct survey of_source, of_target;
    struct stream_probe *seek;
    int64_t sought_second;
    struct stream_times times;

    struct client_channel *reader, *writer;
    struct ring held;  /* struct client_message *, in order */
    size_t committing; /* so many of those are in the transaction under way */
    int64_t awaited;   /* the offset after the last that came */
    int64_t position_at_look;
    int64_t target_next;
    bool keeps_offsets; /* the target does */
    bool has_begun;     /* the target has a copied message, or is about to get the first */
    bool has_fanout;
    bool is_stopping;
    bool has_warned_of_wait, has_told_of_gap;
};

static inline struct client_message *held_at(const struct stream_copy *copy, size_t index)
{
    return *RING_AT(&copy->held, index, struct client_message *);
}
