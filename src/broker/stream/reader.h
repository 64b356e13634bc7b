/* One consumer's place in a stream, and the reads that bring the messages there into memory. */
#pragma once

#include "broker/stream/filter.h"
#include "broker/stream/start.h"

struct stream_reader {
    struct queue *queue;
    int64_t offset;          /* of the next message to consider */
    int64_t since;           /* not 0 until the offset of that time is known */
    struct fetch *seek;      /* the read that looks for it */
    int64_t page_end;        /* of the last page after which it has read ahead */
    size_t page_size;        /* of its next read. It grows, so that reading a few costs little */
    size_t held_back;        /* the footprint of its next message, if that has waited for memory */
    struct list in_fetching; /* the broker's readers that have lately asked for a page */
    int64_t fetched_at;
    struct stream_filter filter;
};

/* Borrows the consumer's `arguments` for as long as the reader lasts. */
struct stream_reader *stream_reader_create(struct queue *queue, struct stream_start start,
                                           struct bytes arguments);
void stream_reader_destroy(struct stream_reader *reader);

/* The message at its offset, whether or not that passes the filter. NULL if there is none in memory
 * yet: the queue is scheduled when there may be. */
struct message *stream_reader_peek(struct stream_reader *reader);

/* Moves past the message that stream_reader_peek gave, and may free it. */
void stream_reader_advance(struct stream_reader *reader);
