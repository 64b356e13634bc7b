/* A whole message as a client received it. */
#pragma once

#include "base/bytes.h"

/* One block of memory, released with free. */
struct client_message {
    uint32_t method; /* basic.deliver, basic.get-ok or basic.return */
    uint64_t delivery_tag;
    bool is_redelivered;
    struct bytes consumer_tag; /* of a basic.deliver */
    struct bytes exchange, routing_key;
    struct bytes properties; /* they pass properties_parse, but the headers are not checked */
    struct bytes body;
    size_t size; /* of the block */
};

/* Makes a message from the payloads of its method frame and its header frame, with the body still
 * to be filled. NULL if either is malformed, or if the block would be larger than `most`. */
struct client_message *client_message_create(struct bytes method, struct bytes header, size_t most);
