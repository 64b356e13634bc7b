/* A PROXY header and what follows it. The first byte chooses the size of the pieces in which the
 * rest reaches a socket. */
#include <sys/ioctl.h>
#include <unistd.h>

#include "net/peer.h"
#include "target.h"

enum { MOST_INPUT = 8192 }; /* fits a socket's buffer */

static size_t unread(int socket)
{
    int count = 0;
    ioctl(socket, FIONREAD, &count);
    return (size_t)count;
}

/* Also gives how many bytes the reader took. */
static enum proxy_verdict read_in_pieces(struct bytes input, size_t size, size_t *taken)
{
    int ends[2];
    EXPECT(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    struct peer peer = {0};
    struct proxy_reader reader = {0};
    enum proxy_verdict verdict = PROXY_INCOMPLETE;
    size_t sent = 0;
    while (verdict == PROXY_INCOMPLETE && sent < input.size) {
        size_t count = size < input.size - sent ? size : input.size - sent;
        EXPECT(write(ends[0], input.data + sent, count) == (ssize_t)count);
        sent += count;
        while (verdict == PROXY_INCOMPLETE && unread(ends[1]))
            verdict = peer_read_proxy_header(&peer, &reader, ends[1]);
    }
    EXPECT(!peer.origin.is_loopback); /* the proxy is not on this machine */
    EXPECT((*peer.name != '\0') == (verdict == PROXY_CLIENT));
    *taken = sent - unread(ends[1]);
    close(ends[0]);
    close(ends[1]);
    return verdict;
}

void fuzz(struct bytes input)
{
    size_t piece_size = 1 + (size_t)next_byte(&input);
    input.size = input.size < MOST_INPUT ? input.size : MOST_INPUT;
    struct proxy_header header = {0};
    enum proxy_verdict whole = proxy_header_parse(input, &header);
    EXPECT(whole != PROXY_INCOMPLETE || input.size < PROXY_LINE_MAX);
    size_t taken;
    enum proxy_verdict split = read_in_pieces(input, piece_size, &taken);
    if (whole == PROXY_ABSENT)
        EXPECT(split == (taken ? PROXY_MALFORMED : PROXY_ABSENT));
    else if (whole < PROXY_LOCAL)
        EXPECT(split == whole);
    else if (header.size > input.size)
        EXPECT(split == PROXY_INCOMPLETE);
    else
        EXPECT(split == whole && taken == header.size);
}
