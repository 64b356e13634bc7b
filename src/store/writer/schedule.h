/* Decides which changes go to which lane, and keeps the order of those that have a subject in
 * common.
 *
 * Changes arrive in one list, from which the main lane takes them. A unit that is not for that lane
 * starts a group, and each later unit that shares a subject with a group joins it. One lane at a
 * time takes from the front of a group. Once the front is an ordinary unit, the group is dissolved,
 * and its changes return to the front of the list.
 *
 * While lanes share the ordinary work, every unit goes into a group, and the main lane too takes
 * only from groups. */
#pragma once

#include "base/list.h"
#include "store/writer/transaction.h"

enum unit_class {
    UNIT_ORDINARY,
    /* Only a group is. Its front is ordinary, and it has BULK_BYTES of messages, or any while
     * BULK_QUEUES other groups are ready. */
    UNIT_BULK,
    UNIT_CATALOG, /* and changes of mode */
    UNIT_QUEUE_CREATION,
    UNIT_LARGE,
    UNIT_RETRY, /* it has met a lock, or another failure that is its own */
    UNIT_CLASSES
};

struct schedule {
    struct store_context *context;
    struct change_list queued;
    struct map subjects;
    struct list groups;
    struct list ready[UNIT_CLASSES]; /* the groups that no lane has, by their first unit */
    size_t ready_counts[UNIT_CLASSES];
};

void schedule_init(struct schedule *schedule, struct store_context *context);

/* Returns all its changes. No lane may have a group. */
struct change_list schedule_empty(struct schedule *schedule);

static inline bool schedule_is_empty(const struct schedule *schedule)
{
    return !schedule->queued.first && list_is_empty(&schedule->groups);
}

/* Whether ordinary units wait that a lane could take, in the list or in groups. */
static inline bool schedule_has_ordinary(const struct schedule *schedule)
{
    return schedule->queued.first || schedule->ready_counts[UNIT_ORDINARY] ||
           schedule->ready_counts[UNIT_BULK];
}

/* For the main lane, with an empty transaction: takes ordinary units, and puts the others that it
 * passes into groups. */
void schedule_take_queued(struct schedule *schedule, struct transaction *transaction,
                          size_t most_units);

/* For another lane: takes from the groups of a class, and adds those groups to `claims`. */
void schedule_take_groups(struct schedule *schedule, enum unit_class kind,
                          struct transaction *transaction, size_t most_units, struct list *claims);

/* Puts all that is queued into groups. No transaction from schedule_take_queued may be under way.
 */
void schedule_group_all(struct schedule *schedule);

/* Dissolves the groups of ordinary units that no lane has. */
void schedule_ungroup(struct schedule *schedule);

/* As schedule_take_groups for UNIT_ORDINARY or UNIT_BULK. It leaves as many groups as it takes to
 * each other of so many `lanes`, and may add to a transaction that has some. */
void schedule_take_share(struct schedule *schedule, enum unit_class kind, size_t lanes,
                         struct transaction *transaction, size_t most_units, struct list *claims);

/* The lane does not get on. Tells the publishers to the queues of its groups, and keeps what waits
 * there from holding back others. */
void schedule_note_stalled(struct schedule *schedule, const struct transaction *transaction,
                           struct list *claims);

/* Ends a lane's transaction. `put_back` is its changes if it did not commit. */
void schedule_release(struct schedule *schedule, struct list *claims, struct change_list put_back);
