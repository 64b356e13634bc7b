/* An AMQP 0-9-1 connection to a broker, which dials again when it is lost. It runs on a libevent
 * loop and never blocks it. What is sent is written at the end of the loop's turn.
 *
 * Callbacks come only from the loop, never from inside a call of src/client, and may make any such
 * call, client_free included. */
#pragma once

#include <event2/event.h>
#include <openssl/ssl.h>

#include "base/list.h"
#include "client/transport.h"

enum {
    /* RabbitMQ never splits a content header, so one may exceed frame_max, up to this. */
    CLIENT_HEADER_MAX = 16 << 20,
    /* Of the messages that have begun to arrive. RabbitMQ's largest body has 512 MiB. */
    CLIENT_ARRIVING_MAX = 544 << 20,
    /* See client_hold. */
    CLIENT_HELD_MAX = 64 << 20,
};

enum client_state { CLIENT_DOWN, CLIENT_CONNECTING, CLIENT_OPEN, CLIENT_CLOSING, CLIENT_CLOSED };

enum client_event {
    CLIENT_OPENED,
    CLIENT_FAILED,  /* an attempt to connect did */
    CLIENT_LOST,    /* an open connection was; its channels have been told */
    CLIENT_BLOCKED, /* by connection.blocked */
    CLIENT_UNBLOCKED,
    CLIENT_DRAINED, /* it is no longer congested */
    CLIENT_ENDED,   /* it is CLIENT_CLOSED, for good */
};

/* client_create copies all of it. */
struct client_settings {
    /* Tried in turn. The delay comes after a loss, and after all of them have failed. */
    const struct uri *uris;
    size_t uri_count;
    int64_t reconnect_ms; /* 0 ends the client in place of the delay */

    const char *connection_name;
    uint16_t heartbeat_seconds; /* where the URI has none; 0 for 10 */
    SSL_CTX *tls;               /* for amqps, in place of the URI's files; optional */

    /* For a URI without a host, which fails if this is NULL. The client logs in there with
     * EXTERNAL, and has no heartbeats. */
    transport_dial_fn *dial_local;
    void *dial_context;
};

struct client_status {
    enum client_state state;
    size_t uri_index;      /* of the connection, or of the last attempt */
    const struct uri *uri; /* the client's copy of that */
    unsigned openings;     /* how often it has been open */
    bool is_blocked;
    struct problem cause; /* of the last failure, loss or block; it has no password */
    uint16_t close_code;  /* of the broker's connection.close, if that was the cause, or 0 */
    struct bytes server_properties; /* a checked table, while it is open */
};

/* Hears of a client's events. It is its owner's memory. */
struct client_watcher {
    struct list link;
    void (*notice)(struct client_watcher *watcher, enum client_event event);
};

struct client;

/* Begins to dial on the next turn. */
struct client *client_create(struct event_base *base, const struct client_settings *settings);

/* Drops the connection with nothing more written, once the last watcher has left too. Channels
 * that are still open then are freed, and not told. Accepts NULL. */
void client_free(struct client *client);

void client_watch(struct client *client, struct client_watcher *watcher);
void client_unwatch(struct client *client, struct client_watcher *watcher);

/* Dials no more, and ends once the broker has taken all that was sent, or after a time-out. */
void client_close(struct client *client);

/* Drops an open connection on the next turn, as if it were lost for that cause. */
void client_reconnect(struct client *client, const char *cause);

const struct client_status *client_status(const struct client *client);
struct event_base *client_base(const struct client *client);

/* Whether the open connection's broker lists that among its capabilities. */
bool client_server_has(const struct client *client, const char *capability);

/* Whether so much waits to be written that publishers should wait for CLIENT_DRAINED. */
bool client_is_congested(const struct client *client);

/* Counts memory that is held because of what was read. The client does not read, and forgives
 * silence, while the sum is CLIENT_HELD_MAX or more. So what frees that memory must not depend on
 * this client's input: publish on another. */
void client_hold(struct client *client, size_t size);
void client_release(struct client *client, size_t size);
bool client_is_full(const struct client *client);
