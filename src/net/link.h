/* A link joins a socket to an AMQP connection. It is freed only in links_flush, never inside a
 * callback. */
#pragma once

#include <event2/event.h>

#include "amqp/connection.h"
#include "net/tls.h"

struct links {
    struct event_base *base;
    struct amqp_server *server;
    struct list all;
    size_t count;
    struct list awake;
    uint8_t *scratch; /* every read goes here, so an idle link has no buffer */
};

void links_init(struct links *links, struct event_base *base, struct amqp_server *server);

/* Takes over `socket`, which is non-blocking. `tls` is NULL for none. */
void link_open(struct links *links, int socket, const struct sockaddr *address, socklen_t size,
               const struct tls *tls);

void links_flush(struct links *links);
void links_shut_down(struct links *links);
void links_free(struct links *links);
