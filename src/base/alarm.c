#include "base/alarm.h"

#include <time.h>

int64_t alarm_now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (INT64_C(1) << 40) + time.tv_sec * 1000L + time.tv_nsec / 1000000;
}

static void on_event(evutil_socket_t socket, short events, void *context)
{
    (void)socket;
    (void)events;
    struct alarm *alarm = context;
    alarm->due = NEVER;
    alarm->ring(alarm->context);
}

void alarm_init(struct alarm *alarm, struct event_base *base, void (*ring)(void *context),
                void *context)
{
    *alarm = (struct alarm){evtimer_new(base, on_event, alarm), NEVER, ring, context};
}

void alarm_free(struct alarm *alarm)
{
    event_free(alarm->event);
}

void alarm_set_by(struct alarm *alarm, int64_t due)
{
    if (due >= alarm->due)
        return;
    int64_t delay = greater(due - alarm_now(), 1);
    alarm->due = due;
    evtimer_add(alarm->event, (&(struct timeval){delay / 1000, delay % 1000 * 1000}));
}

void alarm_set_at_once(struct alarm *alarm)
{
    if (alarm->due == 0)
        return;
    alarm->due = 0;
    event_active(alarm->event, EV_TIMEOUT, 0);
}
