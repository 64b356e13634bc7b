#include "store/writer/writer.h"

#include "store/writer/cursor_task.h"
#include "store/writer/group_commit.h"
#include "store/writer/lane.h"

enum { STEPS_AT_ONCE = 16, SAVES_AT_ONCE = 256 };

struct writer {
    struct writer_setup with;
    struct lane_setup for_lanes;
    struct schedule schedule;
    struct lane *lanes[LANE_COUNT];
    struct extra_lanes *extra_lanes;
    struct group_commit group_commit;
    bool is_sharing;        /* the ordinary work. It changes only while the main lane is free */
    bool did_cursor_tasks;  /* in the main lane's last transaction, so changes go next */
    bool did_create_queues; /* in the catalog lane's, likewise */
};

static double seconds_now(const struct writer *writer)
{
    return writer->with.fine_clock->seconds(writer->with.fine_clock);
}

/* How many messages wait. Any other change counts as too many for a group. */
static size_t count_queued(const struct writer *writer)
{
    size_t count = 0;
    for (const struct change *change = writer->schedule.queued.first;
         change && count <= LARGEST_GROUP; change = change->next)
        count += change->kind == CHANGE_APPEND ? 1 : LARGEST_GROUP + 1;
    return count;
}

static bool waits_for_group_commit(struct writer *writer)
{
    if (!writer->schedule.queued.first || !writer->group_commit.expected)
        return false;
    double wait =
        group_commit_wait(&writer->group_commit, seconds_now(writer), count_queued(writer));
    writer->with.fine_clock->wake(writer->with.fine_clock, wait);
    return wait > 0;
}

static void add_task(const struct writer *writer, struct change_list *tasks,
                     struct stored_queue *stored, struct cursor_work work)
{
    struct change *change = cursor_task_add(stored, work, writer->with.ticker);
    if (change)
        change_list_add(tasks, change);
}

/* Puts the cursor work that is due ahead of all changes. Returns whether there was any. */
static bool schedule_cursor_tasks(struct writer *writer)
{
    struct change_list tasks = {0};
    struct stored_queue *stored;
    size_t count = 0;
    for (; count < STEPS_AT_ONCE && (stored = modes_next_to_step(writer->with.modes)); count++)
        add_task(writer, &tasks, stored, (struct cursor_work){.steps = true});
    for (; count < SAVES_AT_ONCE && (stored = save_schedule_next_save(writer->with.saves)); count++)
        add_task(writer, &tasks, stored, (struct cursor_work){.saves = true});
    int64_t before_txid;
    if ((stored = save_schedule_next_copy(writer->with.saves, &before_txid)) && ++count)
        add_task(writer, &tasks, stored, (struct cursor_work){.copy_before = before_txid});
    change_list_prepend(&writer->schedule.queued, tasks);
    return count > 0;
}

static bool start_main_lane(struct writer *writer)
{
    struct lane *lane = writer->lanes[MAIN_LANE];
    return writer->is_sharing ? lane_start_share(lane, 1 + extra_lanes_advance(writer->extra_lanes))
                              : lane_start(lane, UNIT_ORDINARY);
}

/* Cursor tasks and changes take turns, so that neither starves the other however slow commits are.
 */
static void flush_main_lane(struct writer *writer)
{
    struct lane *lane = writer->lanes[MAIN_LANE];
    bool is_stopping = writer->with.context->is_stopping;
    if (!lane_advance(lane))
        return;
    writer->is_sharing = extra_lanes_are_used(writer->extra_lanes);
    if (!writer->is_sharing) {
        schedule_ungroup(&writer->schedule);
        if (waits_for_group_commit(writer))
            return;
    }
    for (bool has_more = true; has_more;) {
        bool has_changes = schedule_has_ordinary(&writer->schedule);
        if (is_stopping && !has_changes)
            save_schedule_hurry(writer->with.saves);
        has_more = (writer->did_cursor_tasks && has_changes) || schedule_cursor_tasks(writer) ||
                   has_changes;
        if (start_main_lane(writer)) {
            writer->did_cursor_tasks = lane_has_cursor_tasks(lane);
            return;
        }
    }
    if (is_stopping && schedule_is_empty(&writer->schedule))
        lane_record_stop(lane);
}

/* Creating a queue is slow, so other definitions take turns with it. */
static void flush_catalog_lane(struct writer *writer)
{
    struct lane *lane = writer->lanes[CATALOG_LANE];
    if (!lane_advance(lane))
        return;
    if (writer->did_create_queues && lane_start(lane, UNIT_CATALOG))
        writer->did_create_queues = false;
    else if (!(writer->did_create_queues = lane_start(lane, UNIT_QUEUE_CREATION)))
        lane_start(lane, UNIT_CATALOG);
}

void writer_flush(struct writer *writer)
{
    const struct change *seen;
    do { /* a side lane may dissolve a group */
        flush_main_lane(writer);
        if (writer->is_sharing)
            schedule_group_all(&writer->schedule);
        seen = writer->schedule.queued.first;
        flush_catalog_lane(writer);
        if (lane_advance(writer->lanes[LARGE_LANE]))
            lane_start(writer->lanes[LARGE_LANE], UNIT_LARGE);
        if (lane_advance(writer->lanes[RETRY_LANE]))
            lane_start(writer->lanes[RETRY_LANE], UNIT_RETRY);
        extra_lanes_flush(writer->extra_lanes, writer->is_sharing);
    } while (writer->schedule.queued.first != seen);
}

/* The database starts on the next transaction while this one's messages are delivered. */
static void on_ended(struct lane_setup *setup, const struct lane_outcome *outcome)
{
    struct writer *writer = CONTAINER_OF(setup, struct writer, for_lanes);
    if (outcome->lane == writer->lanes[MAIN_LANE] && outcome->messages)
        group_commit_note(&writer->group_commit, seconds_now(writer), outcome->seconds,
                          outcome->messages, count_queued(writer));
    if (outcome->lane != writer->lanes[CATALOG_LANE] && outcome->lane != writer->lanes[RETRY_LANE])
        extra_lanes_note(writer->extra_lanes, outcome);
    writer_flush(writer);
}

struct writer *writer_create(const struct writer_setup *setup)
{
    struct writer *writer = allocate_zeroed(sizeof *writer);
    writer->with = *setup;
    writer->for_lanes = (struct lane_setup){.context = setup->context,
                                            .schedule = &writer->schedule,
                                            .fine_clock = setup->fine_clock,
                                            .watcher = setup->watcher,
                                            .delayed = setup->delayed,
                                            .ticker = setup->ticker,
                                            .ended = on_ended};
    schedule_init(&writer->schedule, setup->context);
    for (size_t name = 0; name < LANE_COUNT; name++)
        writer->lanes[name] = lane_create(&writer->for_lanes, setup->connections[name],
                                          setup->roles[name], writer->lanes[MAIN_LANE]);
    writer->extra_lanes = extra_lanes_create(&writer->for_lanes, writer->lanes[MAIN_LANE],
                                             setup->extra_connections, setup->extra_count);
    return writer;
}

/* Failing a change may submit others. */
void writer_destroy(struct writer *writer)
{
    extra_lanes_destroy(writer->extra_lanes);
    for (size_t name = 0; name < LANE_COUNT; name++)
        lane_destroy(writer->lanes[name]);
    while (!schedule_is_empty(&writer->schedule)) {
        for (struct change_list changes = schedule_empty(&writer->schedule); changes.first;) {
            struct change *change = change_list_pop(&changes);
            if (change->task)
                cursor_task_complete(change->task);
            else
                storage_complete(writer->with.context->journal, change, "the server is stopping");
        }
    }
    free(writer);
}

bool writer_is_at_rest(const struct writer *writer)
{
    return schedule_is_empty(&writer->schedule) && lane_is_at_rest(writer->lanes[MAIN_LANE]);
}

bool writer_is_amid_transaction(const struct writer *writer)
{
    return lane_is_amid_transaction(writer->lanes[MAIN_LANE]);
}

bool writer_may_have_stopped(const struct writer *writer)
{
    return lane_state(writer->lanes[MAIN_LANE]) == LANE_STOPPING || writer_has_stopped(writer);
}

bool writer_has_stopped(const struct writer *writer)
{
    return lane_state(writer->lanes[MAIN_LANE]) == LANE_STOPPED;
}

void writer_submit(struct writer *writer, struct change *change)
{
    change_list_add(&writer->schedule.queued, change);
}

void writer_fit_connections(struct writer *writer, bool may_connect)
{
    extra_lanes_fit_connections(writer->extra_lanes, may_connect);
}

void writer_review_connections(struct writer *writer)
{
    extra_lanes_review_connections(writer->extra_lanes);
    for (size_t name = 0; name < LANE_COUNT; name++)
        lane_review_connection(writer->lanes[name]);
}
