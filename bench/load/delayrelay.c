/* delayrelay PORT TARGET_PORT MICROSECONDS: relays TCP on loopback, and adds that time to a round
 * trip, half each way. Bytes keep flowing while earlier ones wait, as on a long cable. */
#include "base.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#define CHUNK_SIZE 65536
#define CHUNKS 128

struct chunk {
    int64_t due_ns;
    ssize_t size;
    char bytes[CHUNK_SIZE];
};

/* One direction of a connection. It owns its two descriptors. */
struct lane {
    int from, to;
    unsigned first, count;
    struct chunk chunks[CHUNKS];
};

static int64_t one_way_ns;

/* False at the end of the input. */
static bool take_in(struct lane *lane)
{
    struct chunk *chunk = &lane->chunks[(lane->first + lane->count) % CHUNKS];
    chunk->size = recv(lane->from, chunk->bytes, CHUNK_SIZE, 0);
    chunk->due_ns = now_ns() + one_way_ns;
    lane->count += chunk->size > 0;
    return chunk->size > 0;
}

/* False if the receiver has gone. */
static bool pass_on_due(struct lane *lane)
{
    while (lane->count && lane->chunks[lane->first].due_ns <= now_ns()) {
        struct chunk *chunk = &lane->chunks[lane->first];
        if (send(lane->to, chunk->bytes, chunk->size, MSG_NOSIGNAL) != chunk->size)
            return false;
        lane->first = (lane->first + 1) % CHUNKS;
        lane->count--;
    }
    return true;
}

static void *carry(void *argument)
{
    struct lane *lane = argument;
    for (bool open = true; pass_on_due(lane) && (open || lane->count);) {
        struct pollfd input = {.fd = open && lane->count < CHUNKS ? lane->from : -1,
                               .events = POLLIN};
        struct timespec timeout = time_until(lane->chunks[lane->first].due_ns);
        if (ppoll(&input, 1, lane->count ? &timeout : NULL, NULL) > 0)
            open = take_in(lane);
    }
    shutdown(lane->to, SHUT_WR);
    close(lane->from);
    close(lane->to);
    free(lane);
    return NULL;
}

static void start_lane(int from, int to)
{
    struct lane *lane = allocate(1, sizeof *lane);
    lane->from = dup(from);
    lane->to = dup(to);
    setsockopt(to, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    pthread_t thread;
    if (lane->from < 0 || lane->to < 0 || pthread_create(&thread, NULL, carry, lane))
        die("too many connections");
    pthread_detach(thread);
}

static struct sockaddr_in loopback(const char *port)
{
    return (struct sockaddr_in){.sin_family = AF_INET,
                                .sin_port = htons(parse_number("a port", port, 1, 65535)),
                                .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

int main(int argc, char **argv)
{
    if (argc != 4)
        die("give PORT TARGET_PORT MICROSECONDS");
    struct sockaddr_in own = loopback(argv[1]), target = loopback(argv[2]);
    one_way_ns = parse_number("the delay", argv[3], 0, 10000000) * 1000 / 2;
    prctl(PR_SET_TIMERSLACK, 1L);
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (struct sockaddr *)&own, sizeof own) || listen(listener, SOMAXCONN))
        die("cannot listen: %s", strerror(errno));
    puts("ready");
    fflush(stdout);
    for (;;) {
        int near = accept(listener, NULL, NULL), far = socket(AF_INET, SOCK_STREAM, 0);
        if (near < 0 || connect(far, (struct sockaddr *)&target, sizeof target))
            die("cannot relay: %s", strerror(errno));
        start_lane(near, far);
        start_lane(far, near);
        close(near);
        close(far);
    }
}
