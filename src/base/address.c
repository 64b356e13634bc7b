#include "base/address.h"

#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/memory.h"

static bool parse_port(const char *text, uint16_t *port)
{
    if (text[strspn(text, "0123456789")] != '\0')
        return false;
    unsigned long number = strtoul(text, NULL, 10);
    *port = (uint16_t)number;
    return number >= 1 && number <= UINT16_MAX;
}

bool address_parse(const char *text, struct address *address)
{
    const char *colon = strrchr(text, ':');
    if (!colon)
        return false;
    size_t length = (size_t)(colon - text);
    bool bracketed = length >= 2 && text[0] == '[' && text[length - 1] == ']';
    if (bracketed) {
        text++;
        length -= 2;
    }
    if (length == 0 || length >= sizeof address->host)
        return false;
    memcpy(address->host, text, length);
    address->host[length] = '\0';
    return !strpbrk(address->host, bracketed ? "[]/@= " : "[]/@= :") &&
           parse_port(colon + 1, &address->port);
}

static int refuse(const struct address *address, const char *flag, int error,
                  struct problem *problem)
{
    const char *remedy = "give an address of this machine";
    if (error == EADDRINUSE)
        remedy = "stop the program that is using it, or choose another port";
    else if (error == EACCES)
        remedy = "choose a port above 1023";
    bool bracketed = strchr(address->host, ':') != NULL;
    problem_set(problem, "cannot listen on %s%s%s:%u: %s; %s with %s", bracketed ? "[" : "",
                address->host, bracketed ? "]" : "", address->port, strerror(error), remedy, flag);
    return -1;
}

/* Returns the socket, or a negated errno. */
static int bind_one(const struct addrinfo *candidate)
{
    int fd = socket(candidate->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -errno;
    int on = 1;
    if (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
        bind(fd, candidate->ai_addr, candidate->ai_addrlen) == 0)
        return fd;
    int error = errno;
    close(fd);
    return -error;
}

/* A port in use ends the search: on the name's next address we would share the port with another
 * server, and clients would reach either. */
static int bind_first(const struct addrinfo *candidates)
{
    static const int families[] = {AF_INET, AF_INET6};
    int result = -EADDRNOTAVAIL;
    for (size_t i = 0; i < COUNT_OF(families); i++) {
        for (const struct addrinfo *each = candidates; each; each = each->ai_next) {
            if (each->ai_family != families[i])
                continue;
            result = bind_one(each);
            if (result >= 0 || result == -EADDRINUSE)
                return result;
        }
    }
    return result;
}

static int bind_address(const struct address *address, const char *flag, struct problem *problem)
{
    char port[8];
    snprintf(port, sizeof port, "%u", address->port);
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    struct addrinfo *candidates = NULL;
    int status = getaddrinfo(address->host, port, &hints, &candidates);
    if (status != 0) {
        problem_set(problem, "cannot resolve %s: %s; give an address of this machine with %s",
                    address->host, gai_strerror(status), flag);
        return -1;
    }
    int result = bind_first(candidates);
    freeaddrinfo(candidates);
    return result >= 0 ? result : refuse(address, flag, -result, problem);
}

int address_listen(const struct address *address, const char *flag, struct problem *problem)
{
    int fd = bind_address(address, flag, problem);
    if (fd < 0 || listen(fd, SOMAXCONN) == 0)
        return fd;
    int error = errno;
    close(fd);
    return refuse(address, flag, error, problem);
}

bool address_is_available(const struct address *address, const char *flag, struct problem *problem)
{
    int fd = bind_address(address, flag, problem);
    if (fd < 0)
        return false;
    close(fd);
    return true;
}

bool address_resolve(struct address *address, const char *flag, struct problem *problem)
{
    struct addrinfo *found = NULL;
    int error =
        getaddrinfo(address->host, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (error)
        return problem_set(problem, "cannot resolve %s: %s; check %s", address->host,
                           gai_strerror(error), flag);
    const struct addrinfo *chosen = found;
    while (chosen->ai_family != AF_INET && chosen->ai_next)
        chosen = chosen->ai_next;
    getnameinfo(chosen->ai_addr, chosen->ai_addrlen, address->host, sizeof address->host, NULL, 0,
                NI_NUMERICHOST);
    freeaddrinfo(found);
    if (strcmp(address->host, "0.0.0.0") == 0 || strcmp(address->host, "::") == 0)
        address->host[0] = '\0';
    return true;
}

int address_dial(const char *host, uint16_t port)
{
    char *service = format_text("%u", port);
    struct addrinfo *found = NULL;
    int error = getaddrinfo(
        host, service, &(struct addrinfo){.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICHOST},
        &found);
    free(service);
    if (error)
        return -1;
    int dialled = socket(found->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (dialled >= 0 &&
        (descriptor_is_reserved(dialled, KEPT_FROM_AMQP) ||
         (connect(dialled, found->ai_addr, found->ai_addrlen) != 0 && errno != EINPROGRESS))) {
        close(dialled);
        dialled = -1;
    }
    freeaddrinfo(found);
    return dialled;
}

bool address_is_loopback(const struct sockaddr *address)
{
    if (address->sa_family == AF_INET)
        return ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr) >> 24 ==
               IN_LOOPBACKNET;
    const struct in6_addr *ip = &((const struct sockaddr_in6 *)address)->sin6_addr;
    return IN6_IS_ADDR_LOOPBACK(ip) ||
           (IN6_IS_ADDR_V4MAPPED(ip) && ip->s6_addr[12] == IN_LOOPBACKNET);
}

/* The system gives out the lowest free number, so a high one means that all below are taken. */
bool descriptor_is_reserved(int descriptor, enum reserve reserve)
{
    return descriptor >= sysconf(_SC_OPEN_MAX) - reserve;
}
