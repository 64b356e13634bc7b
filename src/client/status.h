/* What a client tells of its connection. */
#pragma once

#include "base/list.h"
#include "client/uri.h"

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

struct client_status {
    enum client_state state;
    size_t uri_index;      /* of the connection, or of the last attempt */
    const struct uri *uri; /* the client's copy of that */
    unsigned openings;     /* how often it has been open */
    bool is_blocked;
    bool was_full;        /* when it was last lost, so that it was not being read */
    struct problem cause; /* of the last failure, loss or block; it has no password */
    uint16_t
        close_code; /* of the broker's connection.close, or 501 for too large a message, or 0 */
    struct bytes server_properties; /* a checked table, while it is open */
};

/* Hears of a client's events. It is its owner's memory. */
struct client_watcher {
    struct list link;
    void (*notice)(struct client_watcher *watcher, enum client_event event);
};
