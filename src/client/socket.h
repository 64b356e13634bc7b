/* The transport to a broker on the network, with or without TLS. */
#pragma once

#include <event2/event.h>
#include <openssl/ssl.h>

#include "client/transport.h"

/* Tries each address of the host for `timeout_ms`. `tls`, if not NULL, takes the place of the URI's
 * files. Otherwise as a transport_dial_fn. */
struct transport *socket_dial(struct event_base *base, const struct uri *uri, SSL_CTX *tls,
                              int64_t timeout_ms, struct transport_user user);
