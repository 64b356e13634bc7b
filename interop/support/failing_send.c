/* Preloaded into a server. The first time that it sends MARKER, the socket is shut down just before
 * and the process stops until SIGCONT. So libpq meets the end of a connection while it writes, and
 * a test can choose what else is waiting by then. */
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/socket.h>

ssize_t send(int socket, const void *data, size_t size, int flags)
{
    static bool has_failed;
    if (!has_failed && memmem(data, size, MARKER, strlen(MARKER))) {
        has_failed = true;
        shutdown(socket, SHUT_RDWR);
        raise(SIGSTOP);
    }
    return sendto(socket, data, size, flags, NULL, 0);
}
