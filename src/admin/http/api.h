/* What all calls of the management API share. The server fills it in before a port opens. */
#pragma once

#include <stdbool.h>

#define STARTING_REASON "the server is starting"

struct amqp_server;
struct federation;
struct forwarder;
struct imports;
struct node;
struct routes;
struct sampler;
struct scheduler;
struct shovels;

struct api {
    struct amqp_server *server;
    const struct routes *routes;
    const struct forwarder *forwarder;
    struct imports *imports;
    const struct node *node;
    struct shovels *shovels;
    struct scheduler *scheduler;
    struct sampler *sampler;
    bool is_starting; /* it waits for its database or loads definitions, and serves no client */
    struct federation *federation; /* NULL once the server is stopping */
};
