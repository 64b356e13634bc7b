/* How federation follows queues and exchanges. Each function is called in the midst of the broker's
 * work, so it may only read the broker and set timers. */
#pragma once

#include "broker/broker.h"
#include "broker/target.h"

struct binding;

struct target_watcher {
    /* For every queue and exchange, as it is made and whenever the policies change. */
    void (*policy_applied)(struct target_watcher *watcher, struct target *target);

    /* The rest are only for a target whose `watch` the watcher has set. */

    /* It is about to be freed: deleted if `is_being_deleted`, and else unloaded with its vhost. */
    void (*gone)(struct target *target);
    void (*binding_added)(const struct binding *binding);
    void (*binding_removed)(const struct binding *binding);

    /* The queue's messages, its consumers or their credit may have changed. */
    void (*demand_changed)(struct target *queue);
};

static inline void watcher_note_policy(struct broker *broker, struct target *target)
{
    if (broker->watcher)
        broker->watcher->policy_applied(broker->watcher, target);
}

static inline void watcher_note_gone(const struct broker *broker, struct target *target)
{
    if (target->watch)
        broker->watcher->gone(target);
}

static inline void watcher_note_demand(const struct broker *broker, struct target *queue)
{
    if (queue->watch)
        broker->watcher->demand_changed(queue);
}
