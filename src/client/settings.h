/* Where and how a client connects, and its limits. */
#pragma once

#include <openssl/ssl.h>

#include "client/transport.h"

enum {
    /* RabbitMQ never splits a content header, so one may exceed frame_max, up to this. */
    CLIENT_HEADER_MAX = 16 << 20,
    /* Of the messages that have begun to arrive. RabbitMQ's largest body has 512 MiB. */
    CLIENT_ARRIVING_MAX = 544 << 20,
    /* See client_hold. */
    CLIENT_HELD_MAX = 64 << 20,
};

/* What some clients hold together, by client_hold and as output that waits. Once `used` reaches
 * `limit`, each may add to it only while it has very little, so that those that are stuck neither
 * grow nor stop the others. */
struct client_budget {
    size_t used, limit;
};

/* client_create copies all of it. */
struct client_settings {
    /* Tried in turn. The delay comes after a loss, and after all of them have failed. */
    const struct uri *uris;
    size_t uri_count;
    int64_t reconnect_ms; /* 0 ends the client in place of the delay */

    const char *connection_name;
    uint16_t heartbeat_seconds;   /* where the URI has none; 0 for 10 */
    SSL_CTX *tls;                 /* for amqps, in place of the URI's files; optional */
    struct client_budget *budget; /* borrowed; optional */

    /* For a URI without a host, which fails if this is NULL. The client logs in there with
     * EXTERNAL, and has no heartbeats. */
    transport_dial_fn *dial_local;
    void *dial_context;
};
