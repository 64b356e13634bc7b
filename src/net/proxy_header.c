#include "net/proxy_header.h"

#include <arpa/inet.h>

#define LINE_START BYTES("PROXY ")
#define BINARY_START BYTES("\r\n\r\n\0\r\nQUIT\n")

enum {
    BINARY_PREFIX = 16,
    COMMAND_LOCAL = 0x20, /* with the version in the upper half */
    COMMAND_PROXY = 0x21,
    TCP_OVER_V4 = 0x11,
    TCP_OVER_V6 = 0x21,
    LAST_FAMILY = 3,
    LAST_TRANSPORT = 2,
};

static union socket_address address_of(int family, const void *ip, uint16_t port)
{
    union socket_address address;
    memset(&address, 0, sizeof address);
    address.any.sa_family = (sa_family_t)family;
    if (family == AF_INET) {
        address.v4.sin_port = htons(port);
        memcpy(&address.v4.sin_addr, ip, sizeof address.v4.sin_addr);
    } else {
        address.v6.sin6_port = htons(port);
        memcpy(&address.v6.sin6_addr, ip, sizeof address.v6.sin6_addr);
    }
    return address;
}

static bool read_address(int family, const char *host, const char *port,
                         union socket_address *address)
{
    struct in6_addr ip;
    int64_t number;
    if (inet_pton(family, host, &ip) != 1 || port[strspn(port, "0123456789")] ||
        !bytes_to_integer(bytes_of_text(port), &number) || number > UINT16_MAX)
        return false;
    *address = address_of(family, &ip, (uint16_t)number);
    return true;
}

static enum proxy_verdict read_words(char *rest, struct proxy_header *header)
{
    const char *protocol = strsep(&rest, " ");
    if (strcmp(protocol, "UNKNOWN") == 0)
        return PROXY_UNKNOWN;
    int family = strcmp(protocol, "TCP4") == 0   ? AF_INET
                 : strcmp(protocol, "TCP6") == 0 ? AF_INET6
                                                 : AF_UNSPEC;
    const char *source = strsep(&rest, " ");
    const char *destination = strsep(&rest, " ");
    const char *source_port = strsep(&rest, " ");
    bool is_valid = family != AF_UNSPEC && rest &&
                    read_address(family, source, source_port, &header->source) &&
                    read_address(family, destination, rest, &header->destination);
    return is_valid ? PROXY_CLIENT : PROXY_MALFORMED;
}

static enum proxy_verdict parse_line(struct bytes input, struct proxy_header *header)
{
    const uint8_t *end =
        memchr(input.data, '\n', input.size < PROXY_LINE_MAX ? input.size : PROXY_LINE_MAX);
    if (!end)
        return input.size < PROXY_LINE_MAX ? PROXY_INCOMPLETE : PROXY_MALFORMED;
    header->size = (size_t)(end + 1 - input.data);
    if (end[-1] != '\r' || memchr(input.data, '\0', header->size))
        return PROXY_MALFORMED;
    char line[PROXY_LINE_MAX] = "";
    bytes_put((uint8_t *)line, bytes_at(input.data, (size_t)(end - 1 - input.data)));
    return read_words(line + LINE_START.size, header);
}

static enum proxy_verdict parse_binary(struct bytes input, struct proxy_header *header)
{
    if (input.size < BINARY_PREFIX)
        return PROXY_INCOMPLETE;
    const uint8_t *fields = input.data + BINARY_START.size;
    uint8_t command = fields[0];
    uint8_t protocol = fields[1];
    header->size = BINARY_PREFIX + (size_t)read_u16(fields + 2);
    if (command == COMMAND_LOCAL)
        return PROXY_LOCAL;
    if (command != COMMAND_PROXY || protocol >> 4 > LAST_FAMILY || (protocol & 15) > LAST_TRANSPORT)
        return PROXY_MALFORMED;
    if (protocol != TCP_OVER_V4 && protocol != TCP_OVER_V6)
        return PROXY_UNKNOWN;
    int family = protocol == TCP_OVER_V4 ? AF_INET : AF_INET6;
    size_t ip_size = family == AF_INET ? sizeof(struct in_addr) : sizeof(struct in6_addr);
    size_t needed = BINARY_PREFIX + 2 * (ip_size + sizeof(uint16_t));
    if (header->size < needed)
        return PROXY_MALFORMED;
    if (input.size < needed)
        return PROXY_INCOMPLETE;
    const uint8_t *ips = input.data + BINARY_PREFIX;
    const uint8_t *ports = ips + 2 * ip_size;
    header->source = address_of(family, ips, read_u16(ports));
    header->destination = address_of(family, ips + ip_size, read_u16(ports + sizeof(uint16_t)));
    return PROXY_CLIENT;
}

enum proxy_verdict proxy_header_parse(struct bytes input, struct proxy_header *header)
{
    if (bytes_start_with(input, LINE_START))
        return parse_line(input, header);
    if (bytes_start_with(input, BINARY_START))
        return parse_binary(input, header);
    return bytes_start_with(LINE_START, input) || bytes_start_with(BINARY_START, input)
               ? PROXY_INCOMPLETE
               : PROXY_ABSENT;
}
