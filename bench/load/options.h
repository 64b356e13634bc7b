/* The command line. It is read once, before any thread starts. */
#pragma once

#define MAX_PORTS 16

struct options {
    const char *action, *vhost, *name, *type;
    long ports[MAX_PORTS], port_count;
    long publishers, consumers, messages, size, window, prefetch, rate;
    long queues, bindings, connections, patience;
    long binary, fanout, ids;
};

extern struct options options;

void options_parse(int argc, char **argv);
