/* A link joins a socket to an AMQP connection. It is freed only in links_flush, never inside a
 * callback. */
#pragma once

#include <event2/event.h>

#include "amqp/connection.h"
#include "net/stream.h"
#include "net/tls.h"

/* What another server says first, in place of AMQP's header. */
#define SERVER_HEADER BYTES("PGQA\0\0\0\1")

struct links {
    struct event_base *base;
    struct amqp_server *server;
    struct list all;
    size_t count;
    struct list awake;
    uint8_t *scratch;   /* every read goes here, so an idle link has no buffer */
    bool holds_clients; /* only other servers are answered yet */

    /* Takes over a stream that began with SERVER_HEADER, and borrows what followed that. */
    void (*accept_server)(void *cluster, struct stream stream, struct bytes input);
};

void links_init(struct links *links, struct event_base *base, struct amqp_server *server);

/* Takes over `socket`, which is non-blocking. `tls` is NULL for none. */
void link_open(struct links *links, int socket, const struct sockaddr *address,
               const struct tls *tls);

/* Ends `holds_clients`, and answers those who have waited. */
void links_admit_clients(struct links *links);

/* Takes over `stream`, on which another server relays `peer`. The connection has said nothing. */
struct connection *link_adopt(struct links *links, struct stream stream, const struct peer *peer);

/* Closes a connection and gives away its stream, with unsent output added to `unsent`. */
struct stream link_detach(struct connection *connection, struct evbuffer *unsent);

/* Asks the connections that `is_chosen` to close, as links_shut_down asks all. */
void links_shut_down_some(struct links *links,
                          bool (*is_chosen)(const struct connection *connection));

/* Closes every socket with nothing more written. */
void links_abort(struct links *links);

/* Returns whether it left some for the next turn. */
bool links_flush(struct links *links);
void links_shut_down(struct links *links);
void links_free(struct links *links);
