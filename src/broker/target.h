/* What a queue and an exchange have in common: bindings lead to them. */
#pragma once

#include "base/list.h"
#include "base/memory.h"
#include "base/timer.h"

struct target {
    struct bytes name;
    bool is_exchange;
    struct list bindings;
    uint64_t route_stamp; /* of the last message that reached it */
    void *watch;          /* the watcher's own: watcher.h */

    uint64_t ticket;  /* of the latest change to it that requests must wait for */
    bool was_refused; /* by the store, so it goes without ever having been declared */
    bool is_being_deleted;
    bool is_abandoned; /* auto-delete, and its last consumer or binding has gone */
    uint8_t retry_doublings;
    struct timer retry_timer; /* after such a deletion has failed */
};

static inline void target_init(struct target *target, struct bytes name, bool is_exchange)
{
    *target = (struct target){.name = bytes_copy(name), .is_exchange = is_exchange};
    list_init(&target->bindings);
}
