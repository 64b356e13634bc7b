/* A timer of libevent's that is cheap to set often, for code that runs without the broker's clock.
 */
#pragma once

#include <event2/event.h>

#include "base/timer.h"

struct alarm {
    struct event *event;
    int64_t due; /* or NEVER */
    void (*ring)(void *context);
    void *context;
};

/* Milliseconds that never step, and for which 0 is long ago. */
int64_t alarm_now(void);

/* The alarm must not move afterwards. `ring` may free it. */
void alarm_init(struct alarm *alarm, struct event_base *base, void (*ring)(void *context),
                void *context);
void alarm_free(struct alarm *alarm);

/* Makes it ring no later than `due`. It may ring a little early, so `ring` checks the time. */
void alarm_set_by(struct alarm *alarm, int64_t due);

/* Makes it ring in this turn of the loop, after the callbacks that are already due. */
void alarm_set_at_once(struct alarm *alarm);
