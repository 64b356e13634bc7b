/* Puts routed messages into their queues, for publishers, transactions, dead letters and delays.
 * All that one dispatch asks of the store commits together. */
#pragma once

#include "broker/exchange/route.h"
#include "broker/queue/queue.h"
#include "broker/session/session.h"

/* Lasts for one call into the broker, in which nothing else is submitted. */
struct dispatch {
    struct journal *journal;
    const struct vhost *vhost;
    struct session *session; /* NULL for the broker's own messages */
    bool is_atomic;          /* queues in memory get messages only once the store has committed */
    bool is_admitted;        /* the length limits have been checked already */
    bool deduplicates;       /* as for a publish, and not for what the broker moves itself */
    bool was_refused;        /* by some queue's length limit */
    struct change *last;     /* NULL while nothing has gone to the store */
};

enum obstacle {
    OBSTACLE_NONE,
    OBSTACLE_PACE, /* the store is working, and has enough to do */
    OBSTACLE_STORE,
    OBSTACLE_MEMORY,
};

/* Why the message should wait before it is dispatched, if at all. */
enum obstacle dispatch_obstacle(const struct dispatch *dispatch, const struct route *route,
                                const struct message *message);

/* Changes the queues of `route`. Borrows `message`. */
void dispatch_message(struct dispatch *dispatch, struct route *route, struct message *message);

/* Submits `change`, to commit together with the dispatch's others. */
void dispatch_change(struct dispatch *dispatch, struct change *change);

bool route_needs_store(const struct route *route);

/* NOT_YET if there is an obstacle. Tells the client if that is more than the pace of the store. */
struct outcome publisher_check_room(const struct dispatch *dispatch, const struct route *route,
                                    const struct message *message);
