/* Keeps the bindings from an upstream exchange to a link's internal exchange as they are wanted, on
 * a channel of its own, and notices when either exchange has gone. */
#pragma once

#include "base/timer.h"
#include "client/channel.h"
#include "federation/binding_set.h"

struct binder_calls {
    /* Once, when the upstream first has all the bindings. */
    void (*caught_up)(void *context);

    /* The upstream closed the channel. */
    void (*refused)(void *context, struct bytes cause);
};

struct binder;

/* Borrows both names. NULL if no channel can be opened. Calls come from the loop, and may free it.
 */
struct binder *binder_create(struct amqp_client *client, struct clock *clock, struct bytes source,
                             struct bytes destination, const struct binder_calls *calls,
                             void *context);

/* Accepts NULL. */
void binder_free(struct binder *binder);

/* As binding_set_count. It only sets a timer. */
void binder_count(struct binder *binder, struct bytes key, struct bytes arguments, int difference);
