#include "base/networks.h"

#include <arpa/inet.h>
#include <string.h>

#include "base/memory.h"

#define SEPARATORS ", "

enum { IP_BITS = 128, V4_BITS = 32, V4_OFFSET = 12 };

static const struct ip v4_prefix = {{[10] = 0xff, [11] = 0xff}};

struct ip ip_of(const struct sockaddr *address)
{
    struct ip ip = v4_prefix;
    if (address->sa_family == AF_INET)
        memcpy(ip.bytes + V4_OFFSET, &((const struct sockaddr_in *)address)->sin_addr, V4_BITS / 8);
    else
        memcpy(ip.bytes, &((const struct sockaddr_in6 *)address)->sin6_addr, sizeof ip.bytes);
    return ip;
}

bool ip_is_v4(struct ip ip)
{
    return memcmp(ip.bytes, v4_prefix.bytes, V4_OFFSET) == 0;
}

static bool parse_network(char *text, struct network *network)
{
    const char *host = strsep(&text, "/");
    *network = (struct network){v4_prefix, IP_BITS};
    bool is_v4 = inet_pton(AF_INET, host, network->ip.bytes + V4_OFFSET) == 1;
    if (!is_v4 && inet_pton(AF_INET6, host, network->ip.bytes) != 1)
        return false;
    if (!text)
        return true;
    unsigned long most = is_v4 ? V4_BITS : IP_BITS;
    unsigned long bits = strtoul(text, NULL, 10);
    network->bits = (unsigned)(IP_BITS - most + bits);
    return *text && !text[strspn(text, "0123456789")] && bits <= most;
}

bool networks_parse(const char *text, struct networks *networks)
{
    char *copy = format_text("%s", text);
    char *rest = NULL;
    char *word = strtok_r(copy, SEPARATORS, &rest);
    networks->count = 0;
    while (word && networks->count < MOST_NETWORKS &&
           parse_network(word, &networks->list[networks->count++]))
        word = strtok_r(NULL, SEPARATORS, &rest);
    bool is_valid = !word && networks->count;
    free(copy);
    return is_valid;
}

static bool network_contains(const struct network *network, struct ip ip)
{
    size_t whole = network->bits / 8;
    unsigned rest = network->bits % 8;
    return memcmp(ip.bytes, network->ip.bytes, whole) == 0 &&
           (!rest || (ip.bytes[whole] ^ network->ip.bytes[whole]) >> (8 - rest) == 0);
}

bool networks_contain(const struct networks *networks, struct ip ip)
{
    for (size_t i = 0; i < networks->count; i++)
        if (network_contains(&networks->list[i], ip))
            return true;
    return false;
}
