/* What the operator chooses about connections. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "amqp/mechanism.h"
#include "base/networks.h"

struct amqp_settings {
    const char *product;
    const char *product_version;
    const char *api_version; /* the same, as the HTTP API gives it */
    struct mechanisms mechanisms;
    const char *anonymous_user;
    size_t connections;
    size_t channels;    /* on one connection */
    size_t login_bytes; /* that a client may send before it has logged in */
    int64_t handshake_ms;
    struct networks proxies; /* whose connections begin with a PROXY header */
};
