/* The PROXY protocol's header, and the lists of those who may send one. */
#include <arpa/inet.h>

#include "base/networks.h"
#include "net/proxy_header.h"
#include "test.h"

#define BINARY "\r\n\r\n\0\r\nQUIT\n"

static enum proxy_verdict verdict_on(struct bytes input)
{
    return proxy_header_parse(input, &(struct proxy_header){0});
}

TEST(both_versions_give_both_ends)
{
    const struct bytes inputs[] = {BYTES("PROXY TCP4 192.0.2.1 192.0.2.2 258 5672\r\n"),
                                   BYTES(BINARY "\x21\x11\0\x0c\xc0\0\2\1\xc0\0\2\2\1\2\x16\x28")};
    for (size_t i = 0; i < COUNT_OF(inputs); i++) {
        struct proxy_header header;
        EXPECT_NUMBER(proxy_header_parse(inputs[i], &header), PROXY_CLIENT);
        EXPECT_NUMBER(header.size, inputs[i].size);
        EXPECT_TEXT(inet_ntoa(header.source.v4.sin_addr), "192.0.2.1");
        EXPECT_TEXT(inet_ntoa(header.destination.v4.sin_addr), "192.0.2.2");
        EXPECT_NUMBER(ntohs(header.source.v4.sin_port), 258);
        EXPECT_NUMBER(ntohs(header.destination.v4.sin_port), 5672);
        for (size_t size = 0; size < inputs[i].size; size++)
            EXPECT_NUMBER(verdict_on(bytes_at(inputs[i].data, size)), PROXY_INCOMPLETE);
    }
}

TEST(headers_without_a_tcp_client)
{
    EXPECT_NUMBER(verdict_on(BYTES("PROXY UNKNOWN\r\n")), PROXY_UNKNOWN);
    EXPECT_NUMBER(verdict_on(BYTES("PROXY UNKNOWN ::1 ::1 1 2\r\n")), PROXY_UNKNOWN);
    EXPECT_NUMBER(verdict_on(BYTES(BINARY "\x21\0\0\0")), PROXY_UNKNOWN);
    EXPECT_NUMBER(verdict_on(BYTES(BINARY "\x21\x31\0\xd8")), PROXY_UNKNOWN);
    EXPECT_NUMBER(verdict_on(BYTES(BINARY "\x20\0\0\0")), PROXY_LOCAL);
    EXPECT_NUMBER(verdict_on(BYTES("AMQP")), PROXY_ABSENT);
}

TEST(malformed_headers)
{
    const struct bytes inputs[] = {
        BYTES("PROXY \r\n"),
        BYTES("PROXY \n"),
        BYTES("PROXY TCP4 192.0.2.1 192.0.2.2 1 2\n"),
        BYTES("PROXY TCP4 192.0.2.1 192.0.2.2 1\r\n"),
        BYTES("PROXY TCP4 192.0.2.1 192.0.2.2 1 \r\n"),
        BYTES("PROXY TCP4 192.0.2.1 192.0.2.2 1 2 3\r\n"),
        BYTES("PROXY TCP4 192.0.2.1 192.0.2.2 1 2\0\r\n"),
        BYTES("PROXY TCP4 192.0.2.1 192.0.2.2 -1 2\r\n"),
        BYTES("PROXY TCP4 192.0.2.1 192.0.2.2 65536 2\r\n"),
        BYTES("PROXY TCP4 ::1 ::1 1 2\r\n"),
        BYTES("PROXY TCP6 192.0.2.1 192.0.2.2 1 2\r\n"),
        BYTES("PROXY UDP4 192.0.2.1 192.0.2.2 1 2\r\n"),
        BYTES(BINARY "\x11\x11\0\x0c"),
        BYTES(BINARY "\x22\x11\0\x0c"),
        BYTES(BINARY "\x21\x41\0\x0c"),
        BYTES(BINARY "\x21\x11\0\x0b"),
        BYTES(BINARY "\x21\x21\0\x0c"),
    };
    for (size_t i = 0; i < COUNT_OF(inputs); i++)
        EXPECT_NUMBER(verdict_on(inputs[i]), PROXY_MALFORMED);
}

static bool contain(const char *list, const char *address)
{
    struct networks networks;
    struct networks one;
    EXPECT(networks_parse(list, &networks) && networks_parse(address, &one));
    return networks_contain(&networks, one.list[0].ip);
}

TEST(networks_contain_their_addresses)
{
    EXPECT(contain("192.0.2.1", "192.0.2.1") && !contain("192.0.2.1", "192.0.2.0"));
    EXPECT(contain("::1, 10.16.0.0/12", "10.31.255.255") && !contain("10.16.0.0/12", "10.32.0.0"));
    EXPECT(contain("2001:db8::/33", "2001:db8:7fff::1") &&
           !contain("2001:db8::/33", "2001:db8:8000::"));
    EXPECT(contain("0.0.0.0/0", "::ffff:192.0.2.1") && !contain("0.0.0.0/0", "::1"));
}

TEST(malformed_networks)
{
    const char *const lists[] = {
        "",       ",",     "proxy",        "10.0.0", "10.0.0.0/", "10.0.0.0/33", "10.0.0.0/-1",
        "::/129", "::1,x", "10.0.0.1:5672"};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        EXPECT(!networks_parse(lists[i], &(struct networks){0}));
}
