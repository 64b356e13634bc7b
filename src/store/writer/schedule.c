#include "store/writer/schedule.h"

#include "store/writer/cursor_task.h"

enum {
    LARGE_UNIT_BYTES = 4 << 20,
    LARGE_PURGE_ROWS = 8192,
    MOST_RETRIED_UNITS = 1024, /* each try sends them again */
    BLOCKED_AFTER_MS = 1000,
    SUBJECT_DELAYED = 2, /* the broker's subjects are odd */
    SUBJECT_UNDIVIDED = 4,
};

struct group {
    struct list in_groups;
    struct list in_ready;
    enum unit_class kind; /* while it is ready */
    bool is_slow;         /* not all its units are ordinary, or its lane does not get on */
    bool is_blocked;      /* a unit of it has long been tried in vain */
    size_t bytes;         /* of all the messages that have joined it */
    struct change_list changes;
    struct list subjects;
    struct list claims; /* more than one only after a merge */
};

struct subject {
    struct map_node node;
    struct list link;
    struct group *group;
    uint64_t id;
};

/* A lane has changes of the group in its transaction. */
struct claim {
    struct list in_lane;
    struct list in_group;
    struct group *group;
};

void schedule_init(struct schedule *schedule, struct store_context *context)
{
    *schedule = (struct schedule){.context = context};
    list_init(&schedule->groups);
    for (size_t kind = 0; kind < UNIT_CLASSES; kind++)
        list_init(&schedule->ready[kind]);
}

static enum unit_class class_of_task(const struct cursor_task *task)
{
    return cursor_task_changes_mode(task) ? UNIT_CATALOG
           : cursor_task_copies(task)     ? UNIT_LARGE
                                          : UNIT_ORDINARY;
}

static enum unit_class class_of(const struct change *first)
{
    bool is_large = false;
    size_t bytes = 0;
    for_each_in_unit (change, first) {
        if (change->first_failed_at)
            return UNIT_RETRY;
        size_t size = change->message ? message_footprint(change->message) : 0;
        size_t queues = change->queue_count ? change->queue_count : 1;
        is_large |= append_is_large(size, queues) || change->action;
        is_large |= change->purges && storage_stored_retries(change->queues[0]) > LARGE_PURGE_ROWS;
        bytes += size * queues;
    }
    if (change_is_to_catalog(first))
        return first->kind == CHANGE_CREATE_QUEUE ? UNIT_QUEUE_CREATION : UNIT_CATALOG;
    if (first->task)
        return class_of_task(first->task);
    return is_large || bytes > LARGE_UNIT_BYTES ? UNIT_LARGE : UNIT_ORDINARY;
}

static size_t subject_count(const struct change *change)
{
    return COUNT_OF(change->subjects) + change->queue_count + 1;
}

/* Or 0. Rows of delayed messages that wait for a lock are best tried again together. Those rows and
 * checks of keys may overtake what is slow, but keep their order when lanes share the rest. */
static uint64_t subject_at(const struct change *change, size_t index)
{
    if (index < change->queue_count)
        return storage_subject(change->queues[index]);
    index -= change->queue_count;
    if (index < COUNT_OF(change->subjects))
        return change->subjects[index];
    bool is_delayed = change->kind == CHANGE_DELAY || change->kind == CHANGE_RELEASE;
    if (is_delayed && change->first_failed_at)
        return SUBJECT_DELAYED;
    return is_delayed || change->checks ? SUBJECT_UNDIVIDED : 0;
}

static struct subject *find_subject(const struct schedule *schedule, uint64_t id)
{
    return id ? MAP_FIND(&schedule->subjects, bytes_at(&id, sizeof id), struct subject) : NULL;
}

static bool waits_for_group(const struct schedule *schedule, const struct change *first)
{
    if (list_is_empty(&schedule->groups))
        return false;
    for_each_in_unit (change, first)
        for (size_t i = 0; i < subject_count(change); i++)
            if (find_subject(schedule, subject_at(change, i)))
                return true;
    return false;
}

static void set_unready(struct schedule *schedule, struct group *group)
{
    schedule->ready_counts[group->kind] -= list_is_linked(&group->in_ready);
    list_remove(&group->in_ready);
}

static void set_ready(struct schedule *schedule, struct group *group, enum unit_class kind)
{
    assert(!list_is_linked(&group->in_ready) && list_is_empty(&group->claims));
    group->kind = kind;
    list_append(&schedule->ready[kind], &group->in_ready);
    schedule->ready_counts[kind]++;
}

static struct group *create_group(struct schedule *schedule, enum unit_class kind)
{
    struct group *group = allocate_zeroed(sizeof *group);
    list_init(&group->in_ready);
    list_init(&group->subjects);
    list_init(&group->claims);
    list_append(&schedule->groups, &group->in_groups);
    set_ready(schedule, group, kind);
    return group;
}

/* Returns its changes. */
static struct change_list destroy_group(struct schedule *schedule, struct group *group)
{
    assert(list_is_empty(&group->claims));
    struct change_list changes = group->changes;
    list_for_each (subject, &group->subjects, struct subject, link) {
        map_remove(&schedule->subjects, &subject->node);
        free(subject);
    }
    set_unready(schedule, group);
    list_remove(&group->in_groups);
    free(group);
    return changes;
}

static bool is_ready_for_any_lane(const struct group *group)
{
    return list_is_linked(&group->in_ready) &&
           (group->kind == UNIT_ORDINARY || group->kind == UNIT_BULK);
}

/* The two have no subject in common, so either's changes may come first: best those that need not
 * wait for a side lane. */
static struct group *merge(struct schedule *schedule, struct group *kept, struct group *other)
{
    if (!kept || kept == other)
        return other;
    if (is_ready_for_any_lane(other) && !is_ready_for_any_lane(kept))
        return merge(schedule, other, kept);
    kept->is_slow |= other->is_slow;
    kept->is_blocked |= other->is_blocked;
    kept->bytes += other->bytes;
    list_for_each (subject, &other->subjects, struct subject, link)
        subject->group = kept;
    list_insert_all_after(&kept->subjects, &other->subjects);
    list_for_each (claim, &other->claims, struct claim, in_group)
        claim->group = kept;
    list_insert_all_after(&kept->claims, &other->claims);
    if (!list_is_empty(&kept->claims))
        set_unready(schedule, kept);
    struct change_list changes = destroy_group(schedule, other);
    change_list_prepend(&changes, kept->changes);
    kept->changes = changes;
    return kept;
}

/* Or NULL. */
static struct group *any_other(struct schedule *schedule, struct group *group)
{
    struct group *first = LIST_FIRST_OF(&schedule->groups, struct group, in_groups);
    return first && first == group ? LIST_AFTER(&schedule->groups, first, struct group, in_groups)
                                   : first;
}

/* All the groups that the unit must follow, as one, or NULL. */
static struct group *merge_groups_before(struct schedule *schedule, const struct change *first)
{
    struct group *group = NULL;
    for_each_in_unit (change, first) {
        for (size_t i = 0; i < subject_count(change); i++) {
            const struct subject *subject = find_subject(schedule, subject_at(change, i));
            if (subject)
                group = merge(schedule, group, subject->group);
        }
        for (struct group *other; change->follows_all && (other = any_other(schedule, group));)
            group = merge(schedule, group, other);
    }
    return group;
}

static void add_subjects(struct schedule *schedule, struct group *group,
                         const struct change *change)
{
    for (size_t i = 0; i < subject_count(change); i++) {
        uint64_t id = subject_at(change, i);
        if (!id || (id == SUBJECT_UNDIVIDED && group->is_slow) || find_subject(schedule, id))
            continue;
        struct subject *subject = allocate(sizeof *subject);
        *subject = (struct subject){.group = group, .id = id};
        list_append(&group->subjects, &subject->link);
        map_add(&schedule->subjects, &subject->node, bytes_at(&subject->id, sizeof id));
    }
}

static bool has_waited_long(const struct schedule *schedule, const struct change *first)
{
    for_each_in_unit (change, first)
        if (change->first_failed_at &&
            context_now(schedule->context) - change->first_failed_at >= BLOCKED_AFTER_MS)
            return true;
    return false;
}

static void note_slow(const struct schedule *schedule, struct change *change, bool is_blocked)
{
    if (!change->task)
        storage_note_slow(schedule->context->journal, change, is_blocked);
}

/* What has no queue to keep its order stays on the main lane, which repeats a transaction in place
 * where a side lane would leave it to the retry lane. */
static enum unit_class ordinary_class_of(const struct schedule *schedule, const struct group *group)
{
    size_t ready = schedule->ready_counts[UNIT_ORDINARY] + schedule->ready_counts[UNIT_BULK];
    bool is_among_many = group->bytes && ready > BULK_QUEUES;
    if (group->bytes < BULK_BYTES && !is_among_many)
        return UNIT_ORDINARY;
    const struct subject *undivided = find_subject(schedule, SUBJECT_UNDIVIDED);
    return undivided && undivided->group == group ? UNIT_ORDINARY : UNIT_BULK;
}

static void move_unit_to_group(struct schedule *schedule, enum unit_class kind)
{
    struct group *group = merge_groups_before(schedule, schedule->queued.first);
    if (!group)
        group = create_group(schedule, kind);
    group->is_slow |= kind != UNIT_ORDINARY;
    group->is_blocked |= kind == UNIT_RETRY && has_waited_long(schedule, schedule->queued.first);
    for (bool goes_on = true; goes_on;) {
        struct change *change = change_list_pop(&schedule->queued);
        goes_on = change->joined;
        add_subjects(schedule, group, change);
        change_list_add(&group->changes, change);
        group->bytes += change->message ? message_footprint(change->message) : 0;
        if (group->is_slow)
            note_slow(schedule, change, group->is_blocked);
    }
    if (is_ready_for_any_lane(group) && group->kind != ordinary_class_of(schedule, group)) {
        set_unready(schedule, group);
        set_ready(schedule, group, ordinary_class_of(schedule, group));
    }
}

void schedule_group_all(struct schedule *schedule)
{
    while (schedule->queued.first)
        move_unit_to_group(schedule, class_of(schedule->queued.first));
}

void schedule_ungroup(struct schedule *schedule)
{
    for (enum unit_class kind = UNIT_ORDINARY; kind <= UNIT_BULK; kind++)
        list_for_each (group, &schedule->ready[kind], struct group, in_ready)
            change_list_prepend(&schedule->queued, destroy_group(schedule, group));
}

void schedule_take_queued(struct schedule *schedule, struct transaction *transaction,
                          size_t most_units)
{
    assert(transaction_is_empty(transaction) && most_units > 0);
    for (const struct change *next;
         (next = schedule->queued.first) && transaction->units < most_units;) {
        enum unit_class kind = class_of(next);
        if (kind == UNIT_ORDINARY && !waits_for_group(schedule, next)) {
            if (!transaction_has_room_for(transaction, next))
                return;
            transaction_take_unit(transaction, &schedule->queued);
        } else if (transaction_precedes(transaction, next)) {
            return; /* were the transaction put back, the unit would overtake it */
        } else {
            move_unit_to_group(schedule, kind);
        }
    }
}

static void claim_group(struct schedule *schedule, struct group *group, struct list *claims)
{
    struct claim *claim = allocate(sizeof *claim);
    claim->group = group;
    list_append(claims, &claim->in_lane);
    list_append(&group->claims, &claim->in_group);
    set_unready(schedule, group);
}

static bool fits(const struct transaction *transaction, const struct change *next,
                 size_t most_units)
{
    return next && transaction->units < most_units && transaction_has_room_for(transaction, next);
}

static bool may_follow(enum unit_class kind, enum unit_class next)
{
    return next == kind || (kind == UNIT_LARGE && next == UNIT_ORDINARY);
}

static void take_front(enum unit_class kind, struct group *group, struct transaction *transaction,
                       size_t most_units)
{
    do
        transaction_take_unit(transaction, &group->changes);
    while (fits(transaction, group->changes.first, most_units) &&
           may_follow(kind, class_of(group->changes.first)));
}

/* A retry has one group, which may well meet its lock again. So has a large unit, which is slow
 * enough alone. */
void schedule_take_groups(struct schedule *schedule, enum unit_class kind,
                          struct transaction *transaction, size_t most_units, struct list *claims)
{
    if (kind == UNIT_RETRY && most_units > MOST_RETRIED_UNITS)
        most_units = MOST_RETRIED_UNITS;
    list_for_each (group, &schedule->ready[kind], struct group, in_ready) {
        if (!fits(transaction, group->changes.first, most_units))
            return;
        claim_group(schedule, group, claims);
        take_front(kind, group, transaction, most_units);
        if (kind == UNIT_RETRY || kind == UNIT_LARGE)
            return;
    }
}

/* A group that is passed over is the first for the next transaction. */
void schedule_take_share(struct schedule *schedule, enum unit_class kind, size_t lanes,
                         struct transaction *transaction, size_t most_units, struct list *claims)
{
    size_t share = (schedule->ready_counts[kind] + lanes - 1) / lanes;
    list_for_each (group, &schedule->ready[kind], struct group, in_ready) {
        enum unit_class front = class_of(group->changes.first);
        if (front != UNIT_ORDINARY) { /* a cursor task may gain work while it waits */
            set_unready(schedule, group);
            set_ready(schedule, group, front);
            group->is_slow = true;
            continue;
        }
        if (!fits(transaction, group->changes.first, most_units))
            continue;
        claim_group(schedule, group, claims);
        take_front(UNIT_ORDINARY, group, transaction, most_units);
        if (--share == 0)
            return;
    }
}

void schedule_note_stalled(struct schedule *schedule, const struct transaction *transaction,
                           struct list *claims)
{
    for_each_change (change, &transaction->changes)
        note_slow(schedule, change, true);
    list_for_each (claim, claims, struct claim, in_lane) {
        claim->group->is_slow = claim->group->is_blocked = true;
        for_each_change (change, &claim->group->changes)
            note_slow(schedule, change, true);
    }
}

/* A group that another lane still has after a merge keeps `put_back` at its front. */
void schedule_release(struct schedule *schedule, struct list *claims, struct change_list put_back)
{
    bool has_failed = put_back.first != NULL;
    struct group *shared = NULL;
    for (struct claim *claim; (claim = LIST_POP(claims, struct claim, in_lane));) {
        struct group *group = claim->group;
        list_remove(&claim->in_group);
        free(claim);
        if (has_failed) {
            shared = merge(schedule, shared, group);
        } else if (list_is_empty(&group->claims)) {
            enum unit_class kind =
                group->changes.first ? class_of(group->changes.first) : UNIT_ORDINARY;
            if (kind == UNIT_ORDINARY || kind == UNIT_RETRY)
                change_list_prepend(&schedule->queued, destroy_group(schedule, group));
            else
                set_ready(schedule, group, kind);
        }
    }
    change_list_prepend(shared ? &shared->changes : &schedule->queued, put_back);
    if (shared && list_is_empty(&shared->claims))
        change_list_prepend(&schedule->queued, destroy_group(schedule, shared));
}

struct change_list schedule_empty(struct schedule *schedule)
{
    list_for_each (group, &schedule->groups, struct group, in_groups)
        change_list_prepend(&schedule->queued, destroy_group(schedule, group));
    struct change_list changes = schedule->queued;
    schedule->queued = (struct change_list){0};
    return changes;
}
