/* A stream with a buffer each way, for what servers say to each other. */
#pragma once

#include <event2/event.h>

#include "net/stream.h"

struct wire {
    struct stream stream;
    struct evbuffer *input;
    struct evbuffer *output;
    struct event *readable;
    struct event *writable;
    bool is_reading;

    /* Input came or ended, or there is room to write. It calls wire_pump, or frees the wire. */
    void (*changed)(void *context);
    void *context;
};

/* Takes over `stream`. */
struct wire *wire_create(struct event_base *base, struct stream stream,
                         void (*changed)(void *context), void *context);

/* Writes what the socket takes, and waits for what is wanted next. */
void wire_pump(struct wire *wire, bool wants_input);

/* Frees the wire and its buffers, and leaves the stream open. */
struct stream wire_release(struct wire *wire);

/* Accepts NULL. */
void wire_free(struct wire *wire);
