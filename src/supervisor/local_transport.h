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

/* The same, but never relayed: it waits for the vhost to load here. */
struct transport *local_transport_dial_here(void *links, const struct uri *uri,
                                            struct transport_user user);

/* The broker's side of a transport from these, while that is open here; or NULL. Accepts NULL. */
struct connection *local_transport_connection(struct transport *transport);
