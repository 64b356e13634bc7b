/* The bridge's client of one broker: what is logged of it, and which failures end the bridge. */
#pragma once

#include "bridge/settings.h"
#include "client/client.h"

struct peer {
    const char *role; /* "source" or "target" */
    struct amqp_client *client;
    struct client_watcher watcher;
    bool has_failed;      /* for good */
    struct problem cause; /* of the last loss or failure */
};

/* The peer must not move afterwards. */
void peer_init(struct peer *peer, const char *role, struct event_base *base, const struct uri *uri,
               const struct bridge_settings *settings);
void peer_free(struct peer *peer);

/* Ends the bridge, with a cause and a remedy. The connection stays, so it can be closed in order.
 */
void peer_fail(struct peer *peer, const char *format, ...) __attribute__((format(printf, 2, 3)));
