/* TCP addresses as people write them, and sockets that listen on them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/log.h"

struct address {
    char host[256]; /* a name, or a numeric address without brackets */
    uint16_t port;
};

/* Reads HOST:PORT or [IPV6]:PORT, with a port from 1 to 65535. Resolves nothing. */
bool address_parse(const char *text, struct address *address);

/* Returns a listening, non-blocking, close-on-exec socket that the caller owns, or -1. A name with
 * several addresses is bound at one, IPv4 before IPv6. `flag` is the setting that `problem` tells
 * the user to change. Blocks while a name is resolved. */
int address_listen(const struct address *address, const char *flag, struct problem *problem);

/* Whether address_listen would succeed now. No client can see the port open meanwhile. */
bool address_is_available(const struct address *address, const char *flag, struct problem *problem);

/* Makes the host numeric, as address_listen would choose it, or empty if it stands for every
 * interface. Blocks while a name is resolved. */
bool address_resolve(struct address *address, const char *flag, struct problem *problem);

/* Returns a non-blocking socket that is connecting to a numeric host, or -1. */
int address_dial(const char *host, uint16_t port);

struct sockaddr;

bool address_is_loopback(const struct sockaddr *address);

/* How many of the last descriptors that the process may open are kept from each kind of client, so
 * that a crowd of them cannot stop health checks, or new connections to PostgreSQL. */
enum reserve { KEPT_FROM_HTTP = 24, KEPT_FROM_AMQP = 32 };

bool descriptor_is_reserved(int descriptor, enum reserve reserve);
