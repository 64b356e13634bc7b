/* Finds out where a stream stands, by as many probes as that takes at its broker. */
#pragma once

#include "bridge/stream/probe.h"

/* Its owner's memory, who sets the first five members. */
struct survey {
    struct amqp_client *client;
    const char *stream;
    bool is_of_target; /* a source is known to be a stream, and its `copied` is of no interest */
    stream_probe_done_fn *done;
    void *context;

    struct stream_probe *probe; /* while it is under way */
    struct probe_question question;
    struct queue_position position;
    bool keeps_offsets; /* the broker has answered the query of codec/origin.h */
};

/* `done` follows, and if no channel can be opened, from inside this call. */
void survey_start(struct survey *survey);
void survey_abandon(struct survey *survey);
