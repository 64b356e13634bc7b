/* Bounds what HTTP clients can take before anyone knows who they are: descriptors, connections,
 * and memory for their requests. The bounds hold for all HTTP ports together. */
#pragma once

#include <event2/http.h>
#include <event2/listener.h>

#include "net/peer.h"
#include "net/tls.h"

struct http_connection;

/* Borrows `proxies`, whose connections must begin with a PROXY header. */
struct http_limiter *http_limiter_create(struct event_base *base, size_t body_size,
                                         const struct networks *proxies);

/* Guards a port. `listener` is bound to `http`. Borrows `tls`, which is NULL for none. */
void http_limiter_add_port(struct http_limiter *limiter, struct evhttp *http,
                           struct evconnlistener *listener, const struct tls *tls);

/* The request has arrived in full. Its connection is not closed for others' sake until the reply
 * is written. NULL if the connection is being closed already, and so is not to be served. */
struct http_connection *http_limiter_note_request(struct http_limiter *limiter,
                                                  struct evhttp_request *request);

const struct peer *http_connection_peer(const struct http_connection *connection);

/* Its request waits for the verdict on a login, so it may be closed for others' sake after all.
 * `closed` is called if it closes, for any cause, before http_connection_resume. */
void http_connection_suspend(struct http_connection *connection, void (*closed)(void *context),
                             void *context);
void http_connection_resume(struct http_connection *connection);

/* After each port's evhttp is freed. */
void http_limiter_destroy(struct http_limiter *limiter);
