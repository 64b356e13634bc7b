/* What carries the bytes of one connection of a client: a socket, or a broker in this process. */
#pragma once

#include <event2/buffer.h>

#include "client/uri.h"

/* A transport calls these from the event loop, and never from inside one of its own calls or from
 * the function that dials. Each may close it, so it must touch nothing of its own afterwards. */
struct transport_user {
    /* First, and once: it may be written to. */
    void (*opened)(void *context);

    /* Any part of the stream, borrowed. */
    void (*received)(void *context, struct bytes input);

    /* A write that left something may be tried again. */
    void (*drained)(void *context);

    /* It could not open, or has no more input. The user closes it. */
    void (*ended)(void *context, const char *cause);
    void *context;
};

/* The first member of an implementation's own struct. */
struct transport {
    /* Removes from `output` what it takes. If it leaves some, `drained` or `ended` follows. */
    void (*write)(struct transport *transport, struct evbuffer *output);

    /* Whether `received` is wanted, as it is at first. */
    void (*set_reading)(struct transport *transport, bool is_reading);

    /* Frees it. The user hears nothing more. */
    void (*close)(struct transport *transport);
};

/* Never fails: a failure is told by `ended`. Borrows `uri` until the transport is closed. */
typedef struct transport *transport_dial_fn(void *context, const struct uri *uri,
                                            struct transport_user user);
