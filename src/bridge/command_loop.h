/* The event loop of a command that runs until its work is done, or until SIGTERM or SIGINT. */
#pragma once

#include "base/alarm.h"

struct command_loop {
    struct event_base *base;
    struct event *signals[2];
    struct alarm alarm; /* it only ends a wait */
    bool is_told_to_stop;
};

/* The loop must not move afterwards. */
void command_loop_init(struct command_loop *loop);
void command_loop_free(struct command_loop *loop);

/* Handles the next events, and waits for them no longer than until `deadline`. */
void command_loop_take_turn(struct command_loop *loop, int64_t deadline);
