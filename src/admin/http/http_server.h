/* The HTTP ports, which answer health checks, Prometheus and the management API. */
#pragma once

#include <stddef.h>

struct api;
struct event_base;
struct http_server;
struct networks;
struct tls;

/* Borrows `api`, and `proxies`, whose connections must begin with a PROXY header. */
struct http_server *http_server_create(struct event_base *base, const struct api *api,
                                       size_t body_size, const struct networks *proxies);

/* Takes over `socket`, which is listening. Borrows `tls`, which is NULL for none. */
void http_server_add_port(struct http_server *server, int socket, const struct tls *tls);

/* Closes the sockets and every connection. Call it after the store is closed, and before the event
 * base is freed. Accepts NULL. */
void http_server_stop(struct http_server *server);
