/* The transport for a URI without a host: a connection to this server's broker that needs no
 * socket. For a vhost on another server it is relayed, as any client's is.
 *
 * As on RabbitMQ, a URI with a user has that user's permissions, and its password is checked if it
 * has one. A URI without a user may do anything in its vhost, so whoever defines one must have been
 * checked for access to that vhost. */
#pragma once

#include "client/transport.h"
#include "net/link.h"

/* A transport_dial_fn whose context is the server's `struct links`. */
struct transport *local_transport_dial(void *links, const struct uri *uri,
                                       struct transport_user user);

/* The same, for an owner that works on the broker's side too. `*connection` is that side while the
 * transport is open, and must last as long. It is never relayed: it waits for the vhost to load
 * here. With NULL for `connection`, this is local_transport_dial. */
struct transport *local_transport_dial_exposed(struct links *links, const struct uri *uri,
                                               struct transport_user user,
                                               struct connection **connection);
