/* Who is at the other end of a socket: as the system says, or as a proxy does. */
#pragma once

#include "amqp/connection.h"
#include "net/proxy_header.h"

/* `address` is the far end of `socket`. */
struct peer peer_at(int socket, const struct sockaddr *address);

/* All zero at first. */
struct proxy_reader {
    uint8_t start[PROXY_LINE_MAX];
    size_t taken; /* from the socket; what lies beyond `start` is dropped */
    bool has_ended;
};

/* Takes what has come of a PROXY header from `socket`, and no byte after it, so TLS may follow.
 * Once it is whole, `peer` changes from the proxy to its client. If the input ends before that, the
 * verdict stays PROXY_INCOMPLETE and `has_ended` is set. */
enum proxy_verdict peer_read_proxy_header(struct peer *peer, struct proxy_reader *reader,
                                          int socket);
