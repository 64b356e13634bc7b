/* The header with which a proxy names its client: the PROXY protocol, versions 1 and 2. */
#pragma once

#include <netinet/in.h>

#include "base/bytes.h"

enum { PROXY_LINE_MAX = 107 }; /* of version 1. All that matters of version 2 is within it too. */

union socket_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

enum proxy_verdict {
    PROXY_INCOMPLETE,
    PROXY_ABSENT, /* the input begins as neither version does */
    PROXY_MALFORMED,
    PROXY_LOCAL,   /* the proxy speaks for itself, as in a health check */
    PROXY_UNKNOWN, /* it has a client, but no TCP address for it */
    PROXY_CLIENT,
};

struct proxy_header {
    size_t size; /* from PROXY_LOCAL on. It counts version 2's TLVs, which need not have come. */
    union socket_address source; /* these two only with PROXY_CLIENT */
    union socket_address destination;
};

/* Needs no more than PROXY_LINE_MAX bytes for a verdict. */
enum proxy_verdict proxy_header_parse(struct bytes input, struct proxy_header *header);
