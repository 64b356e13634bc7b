#include "bridge/command_loop.h"

#include <signal.h>

#include "base/memory.h"

static void on_signal(evutil_socket_t number, short events, void *context)
{
    (void)number;
    (void)events;
    ((struct command_loop *)context)->is_told_to_stop = true;
}

static void on_alarm(void *context)
{
    (void)context;
}

void command_loop_init(struct command_loop *loop)
{
    static const int signals[COUNT_OF(loop->signals)] = {SIGTERM, SIGINT};
    *loop = (struct command_loop){.base = event_base_new()};
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        signal(signals[i], SIG_IGN); /* which libevent restores, for the time until the exit */
        loop->signals[i] = evsignal_new(loop->base, signals[i], on_signal, loop);
        evsignal_add(loop->signals[i], NULL);
    }
    alarm_init(&loop->alarm, loop->base, on_alarm, NULL);
}

void command_loop_free(struct command_loop *loop)
{
    alarm_free(&loop->alarm);
    for (size_t i = 0; i < COUNT_OF(loop->signals); i++)
        event_free(loop->signals[i]);
    event_base_free(loop->base);
}

void command_loop_take_turn(struct command_loop *loop, int64_t deadline)
{
    alarm_set_by(&loop->alarm, deadline);
    event_base_loop(loop->base, EVLOOP_ONCE);
}
