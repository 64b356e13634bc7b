/* One connection and its thread. `open` is untimed and runs on the main thread; `run` is timed. */
#pragma once

#include "wire.h"

#include <pthread.h>

struct worker {
    void (*run)(struct worker *worker);
    void (*finish)(struct worker *worker); /* untimed; may be NULL */
    struct wire *wire;
    long index;
    long due;             /* deliveries that a consumer waits for */
    amqp_bytes_t replies; /* a caller's queue; the worker's owner frees the name */
    int64_t finished_ns;
    pthread_t thread;
};

void publisher_open(struct worker *worker, long index);

/* A publisher that waits for each message to come back on an exclusive queue. */
void caller_open(struct worker *worker, long index);

/* A publisher that declares a new queue for each message, consumes it, and deletes the queue. */
void churner_open(struct worker *worker, long index);

/* Takes every `options.consumers`th queue, and sends back what has a reply-to. A consumer of a
 * backlog subscribes only when it runs. */
void consumer_open(struct worker *worker, long index, bool backlog);
