/* This server as its operator sees it: its name, its ports, and what it uses of the machine. */
#pragma once

#include "base/address.h"
#include "base/turn_times.h"
#include "net/tls.h"

struct endpoint {
    const char *protocol; /* as RabbitMQ names it */
    const struct address *address;
    bool is_encrypted;
};

struct node {
    struct endpoint endpoints[4];
    size_t endpoint_count;
    const struct tls *tls; /* or NULL */
    const char *data_dir;  /* of the private PostgreSQL, or NULL */
    int64_t started_at;
    const struct turn_times *turns;    /* of the event loop */
    bool (*is_healthy)(void *context); /* must not block */
    void *context;
};

#define NOT_MEASURED (-1)

struct usage {
    int64_t resident_bytes;
    int64_t file_bytes; /* of those: the program and its libraries */
    int64_t open_files;
    int64_t most_files;
    int64_t threads;
    int64_t most_threads;
    int64_t runnable_tasks;  /* on the machine */
    int64_t free_disk_bytes; /* NOT_MEASURED without a private PostgreSQL */
};

/* Makes the name pgque-amqp@HOST, or on a port that is not AMQP's own, pgque-amqp-PORT@HOST. */
void node_choose_name(uint16_t port);

/* In ASCII. */
const char *node_name(void);

/* What the system does not tell is 0. */
struct usage node_usage(const struct node *node);
