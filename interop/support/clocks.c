/* Preloaded into a process under test, to put its wall clock ahead by the seconds that the symbolic
 * link OFFSET_LINK names. PostgreSQL reads the clock in the signal handler of its timeouts, so
 * nothing here may allocate or lock. libfaketime does both, and so corrupts a backend's heap. */
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

static time_t seconds_ahead(void)
{
    char text[24] = "";
    return readlink(OFFSET_LINK, text, sizeof text - 1) < 0 ? 0 : strtol(text, NULL, 10);
}

int clock_gettime(clockid_t clock, struct timespec *now)
{
    if (syscall(SYS_clock_gettime, clock, now) != 0)
        return -1;
    if (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE)
        now->tv_sec += seconds_ahead();
    return 0;
}

int gettimeofday(struct timeval *restrict now, void *restrict zone)
{
    if (syscall(SYS_gettimeofday, now, zone) != 0)
        return -1;
    now->tv_sec += seconds_ahead();
    return 0;
}

time_t time(time_t *copy)
{
    struct timespec now = {0};
    clock_gettime(CLOCK_REALTIME, &now);
    if (copy)
        *copy = now.tv_sec;
    return now.tv_sec;
}
