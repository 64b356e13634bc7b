/* The command line. It is read once, before any thread starts. */
#pragma once

#include <stdbool.h>

#define MAX_PORTS 16

struct options {
    const char *action, *vhost, *name, *type;
    long ports[MAX_PORTS], port_count;
    long publishers, consumers, messages, size, window, prefetch, rate;
    long queues, bindings, connections, patience;
    long binary, json, fanout, ids;
};

extern struct options options;

void options_parse(int argc, char **argv);
bool action_is(const char *name);
