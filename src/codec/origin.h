/* The wire format of a publish that keeps a message's origin, which docs/bridge.md describes. The
 * publish goes to ORIGIN_EXCHANGE with a queue's name as its key, and the origin in a header. */
#pragma once

#include "codec/properties.h"

#define ORIGIN_CAPABILITY "pgque-amqp.keep_origin"
#define ORIGIN_EXCHANGE "amq.pgque.origin"
#define ORIGIN_HEADER "x-pgque-origin"

/* How the reply text starts when the user may not publish with that origin. The second is for a
 * queue whose dead letters are routed by their own keys, and would go astray with another. */
#define ORIGIN_REFUSED "cannot keep the origin: "
#define NEEDED_ORIGIN_REFUSED "cannot keep the origin, which dead letters need: "

#define NO_OFFSET (-1)
#define MOST_OFFSET INT64_C(999999999999999) /* fifteen digits, so that SQL can do sums with it */

struct origin {
    struct bytes exchange;
    struct bytes routing_key;
    int64_t offset; /* in the stream that is being copied, or NO_OFFSET */
    int64_t time;   /* when it got that offset, in seconds since 1970; 0 if unknown */
};

/* Adds to `out` the encoded `properties` with the origin's header. */
void origin_wrap(const struct origin *origin, const struct properties *properties,
                 struct buffer *out);

/* Takes that header out of `properties`, which then borrow from `space`. False if it is missing or
 * malformed. The headers must have passed table_check. */
bool origin_unwrap(struct properties *properties, struct origin *origin, struct buffer *space);

/* The answer to a query: a publish that is returned, and reaches no queue. */
struct queue_position {
    bool exists;
    bool is_stream;
    int64_t first;  /* the offset of the oldest message kept, or `next` */
    int64_t next;   /* the offset that the stream's next message gets at least */
    int64_t copied; /* the one after the last that was copied to it, as its source counts; or 0 */
};

/* The first of each pair adds encoded properties to `out`. */
void position_query_encode(struct buffer *out);
bool is_position_query(const struct properties *properties);
void position_encode(const struct queue_position *position, struct buffer *out);
bool position_decode(const struct properties *properties, struct queue_position *position);
