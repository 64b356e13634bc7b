#include "net/peer.h"

#include <errno.h>
#include <netdb.h>
#include <stdio.h>

#include "base/address.h"

static void name_address(char *name, size_t room, const struct sockaddr *address)
{
    bool is_v4 = address->sa_family == AF_INET;
    char host[INET6_ADDRSTRLEN] = "";
    char port[8] = "";
    getnameinfo(address, is_v4 ? sizeof(struct sockaddr_in) : sizeof(struct sockaddr_in6), host,
                sizeof host, port, sizeof port, NI_NUMERICHOST | NI_NUMERICSERV);
    snprintf(name, room, is_v4 ? "%s:%s" : "[%s]:%s", host, port);
}

static void set_ends(struct peer *peer, const struct sockaddr *theirs, const struct sockaddr *ours)
{
    peer->origin.ip = ip_of(theirs);
    name_address(peer->name, sizeof peer->name, theirs);
    name_address(peer->our_name, sizeof peer->our_name, ours);
}

struct peer peer_at(int socket, const struct sockaddr *address)
{
    struct peer peer = {.origin.is_loopback = address_is_loopback(address)};
    union socket_address ours = {.v6 = {0}};
    socklen_t size = sizeof ours;
    getsockname(socket, &ours.any, &size);
    set_ends(&peer, address, &ours.any);
    return peer;
}

/* The loopback of a proxy on another machine is not ours. */
static void become_client(struct peer *peer, enum proxy_verdict verdict,
                          const struct proxy_header *header)
{
    if (verdict == PROXY_CLIENT) {
        set_ends(peer, &header->source.any, &header->destination.any);
        peer->origin.is_loopback &= address_is_loopback(&header->source.any);
    } else if (verdict == PROXY_UNKNOWN) {
        peer->origin.is_loopback = false;
    }
}

static size_t receive(struct proxy_reader *reader, int socket, void *space, size_t size, int flags)
{
    ssize_t count = size ? recv(socket, space, size, flags) : 0;
    reader->has_ended |= size && (count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR));
    return count > 0 ? (size_t)count : 0;
}

enum proxy_verdict peer_read_proxy_header(struct peer *peer, struct proxy_reader *reader,
                                          int socket)
{
    size_t known = reader->taken < PROXY_LINE_MAX ? reader->taken : PROXY_LINE_MAX;
    known += receive(reader, socket, reader->start + known, PROXY_LINE_MAX - known, MSG_PEEK);
    struct proxy_header header = {0};
    enum proxy_verdict verdict = proxy_header_parse(bytes_at(reader->start, known), &header);
    if (verdict == PROXY_ABSENT || verdict == PROXY_MALFORMED)
        return reader->taken ? PROXY_MALFORMED : verdict;
    uint8_t dropped[4096];
    size_t missing = (verdict == PROXY_INCOMPLETE ? known : header.size) - reader->taken;
    reader->taken +=
        receive(reader, socket, dropped, missing < sizeof dropped ? missing : sizeof dropped, 0);
    if (verdict == PROXY_INCOMPLETE || reader->taken < header.size)
        return PROXY_INCOMPLETE;
    become_client(peer, verdict, &header);
    return verdict;
}
