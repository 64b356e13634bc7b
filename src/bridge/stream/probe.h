/* One question about a stream, asked on a channel of its own. A probe acks nothing. */
#pragma once

#include "client/channel.h"
#include "client/client.h"
#include "codec/origin.h"

enum probe_kind {
    PROBE_POSITION, /* the query of codec/origin.h */
    PROBE_TYPE,     /* whether it is a stream, by a consume that only a stream refuses */
    PROBE_LAST,     /* reads the last chunk */
    PROBE_RANGE,    /* reads from the offset `from` to the message at `to`, fewer than 65,535 on */
    PROBE_TIME,     /* reads the first message from the second `from` on */
};

struct probe_question {
    enum probe_kind kind;
    int64_t from, to;
};

/* A read gives `first` and `next` of what it found, and `copied` by SOURCE_OFFSET_HEADER; each is 0
 * if it found none. */
struct probe_answer {
    bool is_known;
    const struct reply *refusal; /* otherwise the broker's, or NULL if the connection ended */
    struct queue_position position;
};

struct stream_probe;

/* The probe is freed by then. */
typedef void stream_probe_done_fn(void *context, const struct probe_answer *answer);

/* Borrows `stream`. NULL if no channel can be opened. */
struct stream_probe *stream_probe_start(struct amqp_client *client, const char *stream,
                                        struct probe_question question, stream_probe_done_fn *done,
                                        void *context);

/* Accepts NULL. */
void stream_probe_abandon(struct stream_probe *probe);

/* Whether that is a stream's answer to a consumer's x-priority. */
bool is_refusal_of_stream(const struct reply *reply);

/* `start` is a table with x-stream-offset. Frees it. */
void stream_consume(struct client_channel *channel, const char *stream, const char *tag,
                    struct buffer *start);
