/* The series of /metrics/detailed that have a sample for each queue, exchange, channel, connection
 * or vhost, under RabbitMQ's names and in its families. */
#pragma once

#include <jansson.h>

#include "broker/traffic.h"

enum subject_of_series { OF_QUEUES, OF_EXCHANGES, OF_CHANNELS, OF_CONNECTIONS, OF_VHOSTS };

enum measure {
    MEASURE_TRAFFIC,
    MEASURE_ONE, /* the labels are what it tells */
    MEASURE_READY,
    MEASURE_UNACKED,
    MEASURE_MESSAGES,
    MEASURE_PERSISTENT,
    MEASURE_READY_BYTES,
    MEASURE_UNACKED_BYTES,
    MEASURE_BYTES,
    MEASURE_CONSUMERS,
    MEASURE_UNCONFIRMED,
    MEASURE_UNCOMMITTED,
    MEASURE_UNCOMMITTED_ACKS,
    MEASURE_CONSUMER_PREFETCH,
    MEASURE_CHANNEL_PREFETCH,
    MEASURE_CHANNELS,
    MEASURE_BINDINGS,
};

struct series {
    const char *families; /* that ask for it, each between spaces */
    const char *name;
    enum subject_of_series subject;
    enum measure measure;
    enum traffic_kind traffic;
};

/* Ends with one that has no name. */
extern const struct series object_series[];

/* `object` is a queue, an exchange, a session, a client with a connection, or a vhost's default
 * exchange. The labels are a new object. */
json_t *series_labels(const struct series *series, void *object);
int64_t series_value(const struct series *series, void *object);
