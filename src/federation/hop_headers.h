/* What a link adds to the messages and bindings that cross it, in RabbitMQ's formats. */
#pragma once

#include "broker/exchange/hops.h"

/* The two ends of a link that is connected. */
struct link_ends {
    struct place upstream;
    struct place downstream;
    struct bytes uri;  /* the upstream's, without credentials */
    struct bytes name; /* of the downstream queue or exchange */
    int64_t max_hops;
};

/* How the upstream delivered a message. */
struct arrival {
    struct bytes exchange;
    struct bytes routing_key;
    bool redelivered;
    struct bytes headers;
};

/* These add the headers with which the message is to be published downstream. */
void hop_add_to_exchange_message(const struct link_ends *ends, const struct arrival *arrival,
                                 struct buffer *headers);
void hop_add_to_queue_message(const struct link_ends *ends, const struct arrival *arrival,
                              struct buffer *headers);

/* Adds the arguments that a downstream binding has upstream, on the internal exchange with that
 * suffix. False if it goes no further: no message could come back along its path. */
bool hop_add_to_binding(const struct link_ends *ends, char suffix, struct bytes arguments,
                        struct buffer *upstream_arguments);
