/* What may block before a broker is dialled, on a thread: the name server, and the files of TLS. */
#pragma once

#include <netdb.h>
#include <openssl/ssl.h>

#include "base/thread.h"
#include "client/uri.h"

struct lookup_result {
    struct addrinfo *addresses; /* NULL after a failure */
    SSL_CTX *tls;               /* if it was asked for */
    struct problem problem;
};

/* Takes over `addresses` and `tls`. */
typedef void looked_up_fn(void *context, const struct lookup_result *result);

/* Copies `uri`. `done` runs on a later turn of `base`, unless the thread is abandoned. */
struct thread *lookup_start(struct event_base *base, const struct uri *uri, bool loads_tls,
                            looked_up_fn *done, void *context);
