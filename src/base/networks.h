/* IP addresses, and lists of networks in CIDR notation. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { MOST_NETWORKS = 64 };

struct sockaddr;

/* An IPv4 address has its mapped form, so a client is the same on a socket of either family. */
struct ip {
    uint8_t bytes[16];
};

struct networks {
    size_t count;
    struct network {
        struct ip ip;
        unsigned bits;
    } list[MOST_NETWORKS];
};

struct ip ip_of(const struct sockaddr *address);
bool ip_is_v4(struct ip ip);

/* Reads one or more of ADDRESS and ADDRESS/BITS, between commas or spaces. */
bool networks_parse(const char *text, struct networks *networks);

bool networks_contain(const struct networks *networks, struct ip ip);
