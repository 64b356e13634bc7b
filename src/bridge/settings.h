/* What a bridge is to move, and between which brokers. */
#pragma once

#include <openssl/ssl.h>

#include "client/uri.h"

/* What the bridge declares is named by this and the name of what it serves. */
#define BRIDGE_PREFIX "pgque-amqp.bridge."
enum {
    MOST_NAME_BYTES = 255,
    MOST_BRIDGED_NAME_BYTES = MOST_NAME_BYTES + 1 - sizeof BRIDGE_PREFIX
};

/* A queue to empty, or an exchange to follow. */
struct subject {
    const char *name;
    bool is_exchange;
    const char **keys; /* with which an exchange is bound; none for all of its messages */
    size_t key_count;
};

struct bridge_settings {
    struct uri from, to; /* each with a host and a vhost */
    SSL_CTX *tls;        /* for amqps; NULL for the URIs' own files */
    struct subject *subjects;
    size_t subject_count;
    uint16_t prefetch;
    uint16_t heartbeat_seconds;
    bool until_empty;
    bool keeps_keys;
    bool drops_origin;
    bool renumbers; /* see struct stream_copy_settings */
    bool drops_user_id;
    bool drops_unroutable;
};
