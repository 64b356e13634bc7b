/* Accepts AMQP connections, and owns their sockets. */
#pragma once

#include <event2/event.h>

#include "amqp/connection.h"

struct listener;

/* Takes over `socket`, which is listening. */
struct listener *listener_start(struct event_base *base, int socket, struct amqp_server *server);

/* Ends a loop turn with one write for each socket that has output, and frees what has closed. */
void listener_flush(struct listener *listener);

/* Stops accepting, reads what clients have already sent, and asks them all to close. */
void listener_shut_down(struct listener *listener);

bool listener_has_connections(const struct listener *listener);
void listener_destroy(struct listener *listener);
