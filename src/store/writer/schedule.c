#include "store/writer/schedule.h"

#include "store/writer/cursor_task.h"

enum {
    LARGE_UNIT_BYTES = 4 << 20,
    LARGE_PURGE_ROWS = 8192,
    MOST_RETRIED_UNITS = 1024, /* each try sends them again */
    BLOCKED_AFTER_MS = 1000,
    SUBJECT_DELAYED = 2, /* the broker's subjects are odd */
};

struct group {
    struct list in_groups;
    struct list in_ready;
    enum unit_class kind; /* while it is ready */
    bool is_blocked;      /* a unit of it has long been tried in vain */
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

/* Or 0. Rows of delayed messages need no order, but those that wait for a lock are best tried again
 * together. */
static uint64_t subject_at(const struct change *change, size_t index)
{
    if (index < change->queue_count)
        return storage_subject(change->queues[index]);
    index -= change->queue_count;
    if (index < COUNT_OF(change->subjects))
        return change->subjects[index];
    bool is_delayed = change->kind == CHANGE_DELAY || change->kind == CHANGE_RELEASE;
    return is_delayed && change->first_failed_at ? SUBJECT_DELAYED : 0;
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
    assert(kind != UNIT_ORDINARY);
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

/* The two have no subject in common, so either's changes may come first. */
static struct group *merge(struct schedule *schedule, struct group *kept, struct group *other)
{
    if (!kept || kept == other)
        return other;
    kept->is_blocked |= other->is_blocked;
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
        if (change->follows_all)
            list_for_each (other, &schedule->groups, struct group, in_groups)
                group = merge(schedule, group, other);
    }
    return group;
}

static void add_subjects(struct schedule *schedule, struct group *group,
                         const struct change *change)
{
    for (size_t i = 0; i < subject_count(change); i++) {
        uint64_t id = subject_at(change, i);
        if (!id || find_subject(schedule, id))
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

static void move_unit_to_group(struct schedule *schedule, enum unit_class kind)
{
    struct group *group = merge_groups_before(schedule, schedule->queued.first);
    if (!group)
        group = create_group(schedule, kind);
    group->is_blocked |= kind == UNIT_RETRY && has_waited_long(schedule, schedule->queued.first);
    for (bool goes_on = true; goes_on;) {
        struct change *change = change_list_pop(&schedule->queued);
        goes_on = change->joined;
        add_subjects(schedule, group, change);
        change_list_add(&group->changes, change);
        if (!change->task)
            storage_note_slow(schedule->context->journal, change, group->is_blocked);
    }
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
        do
            transaction_take_unit(transaction, &group->changes);
        while (fits(transaction, group->changes.first, most_units) &&
               may_follow(kind, class_of(group->changes.first)));
        if (kind == UNIT_RETRY || kind == UNIT_LARGE)
            return;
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
