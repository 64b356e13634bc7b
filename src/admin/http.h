/* The HTTP port, which answers health checks and the management API. */
#pragma once

#include <stdbool.h>

struct amqp_server;
struct event_base;
struct http_server;

/* Takes over `listening_fd`, also when it fails and returns NULL. `healthy` is asked on the event
 * loop for each check, and must not block. */
struct http_server *http_server_start(struct event_base *base, int listening_fd,
                                      struct amqp_server *amqp, bool (*healthy)(void *),
                                      void *context);

/* Closes the socket and every connection. Call it after the store is closed, and before the event
 * base is freed. Accepts NULL. */
void http_server_stop(struct http_server *server);
