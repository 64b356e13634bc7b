#include "admin/calls/queue_scan.h"

#include "broker/queue/walk.h"
#include "broker/transfer/change.h"

/* A queue under steady load never catches up, so that is awaited only for a while. */
enum { POLL_MS = 2, CATCH_UP_MS = 250 };

enum scan_state { CATCHING_UP, SAVING, INDEXING, BETWEEN_READS, READING, WALKING, FAILED };

struct queue_scan {
    enum scan_state state;
    struct queue *queue;
    const struct message_filter *filter;
    struct task *task; /* NULL once it is closed */
    int64_t opened_at;
    struct timer poll;
    char *failure;

    struct walk walk;
    struct waiter save;
    uint64_t stream_mark;
    struct store_search search;
    struct message *given; /* the last one of those found */
    bool has_rested;       /* since the last read */
};

static struct clock *clock_of(const struct queue_scan *scan)
{
    return &scan->queue->broker->clock;
}

static void on_poll(struct timer *timer)
{
    task_resume(CONTAINER_OF(timer, struct queue_scan, poll)->task);
}

static enum scan_step wait_a_moment(struct queue_scan *scan)
{
    timer_set(clock_of(scan), &scan->poll, clock_of(scan)->now + POLL_MS);
    return SCAN_WAITS;
}

static void give_next(struct queue_scan *scan, struct listed_message *listed)
{
    *listed = *RING_AT(&scan->search.found, 0, struct listed_message);
    RING_POP(&scan->search.found, struct listed_message);
    message_release(scan->given);
    scan->given = (struct message *)listed->message;
}

static void destroy(struct queue_scan *scan)
{
    for (struct listed_message listed; scan->search.found.count;)
        give_next(scan, &listed);
    message_release(scan->given);
    ring_free(&scan->search.found);
    json_decref(scan->search.filter);
    free(scan->search.place.detail);
    free(scan->failure);
    walk_end(&scan->walk);
    queue_release(scan->queue);
    free(scan);
}

static void end_wait(struct queue_scan *scan, enum scan_state next, const char *failure)
{
    scan->state = failure ? FAILED : next;
    scan->failure = failure ? format_text("%s", failure) : NULL;
    if (scan->task)
        task_resume(scan->task);
    else
        destroy(scan);
}

static void on_saved(struct waiter *waiter, const char *failure)
{
    end_wait(CONTAINER_OF(waiter, struct queue_scan, save), INDEXING, failure);
}

static void on_read(struct store_search *search, const char *failure)
{
    end_wait(CONTAINER_OF(search, struct queue_scan, search), BETWEEN_READS, failure);
}

struct queue_scan *queue_scan_open(struct queue *queue, const struct message_filter *filter,
                                   const struct search_place *after, struct task *task)
{
    struct queue_scan *scan = allocate(sizeof *scan);
    *scan = (struct queue_scan){
        .queue = queue_retain(queue),
        .filter = filter,
        .task = task,
        .opened_at = queue->broker->clock.now,
        .poll.fire = on_poll,
        .save.done = on_saved,
        .search = {.place = {after->id, after->detail ? format_text("%s", after->detail) : NULL},
                   .done = on_read},
        .has_rested = true};
    return scan;
}

void queue_scan_close(struct queue_scan *scan)
{
    timer_cancel(clock_of(scan), &scan->poll);
    scan->task = NULL;
    scan->search.is_abandoned = true;
    if (scan->state != SAVING && scan->state != READING)
        destroy(scan);
}

static bool is_catching_up(const struct queue *queue)
{
    return queue->settlements.count || queue->dead_letters.delayed.count ||
           list_is_linked(&queue->deferred) ||
           (!queue->is_stored && !journal_is_complete(queue->journal, queue->last_ticket));
}

/* SQL knows a queue by its cursor, so that is saved first, unless it is sure to be current. */
static enum scan_step save(struct queue_scan *scan)
{
    struct queue *queue = scan->queue;
    if (queue->stored && !queue->unsaved &&
        journal_is_complete(queue->journal, queue->last_ticket) &&
        !queue->journal->store->is_writing(queue->stored)) {
        scan->state = INDEXING;
        return SCAN_BUSY;
    }
    struct change *change = change_create(CHANGE_SAVE, &queue, 1);
    change->waiter = &scan->save;
    scan->state = SAVING;
    journal_submit(queue->journal, change, NULL);
    return SCAN_WAITS;
}

static enum scan_step catch_up(struct queue_scan *scan)
{
    struct queue *queue = scan->queue;
    if (queue_is_being_emptied(queue) ||
        (is_catching_up(queue) && clock_of(scan)->now < scan->opened_at + CATCH_UP_MS))
        return wait_a_moment(scan);
    if (queue->is_stored)
        return save(scan);
    walk_start(&scan->walk, queue, scan->search.place.id);
    scan->state = WALKING;
    return SCAN_BUSY;
}

static enum scan_step await_offsets(struct queue_scan *scan)
{
    const struct queue *queue = scan->queue;
    if (queue->type->is_stream &&
        !queue->journal->store->stream_is_current(queue->stored, &scan->stream_mark))
        return wait_a_moment(scan);
    struct message_filter filter = *scan->filter;
    filter.states = filter.states ? filter.states : (1U << MESSAGE_DONE) - 1;
    scan->search.filter = message_filter_to_json(&filter);
    scan->state = BETWEEN_READS;
    return SCAN_BUSY;
}

static enum scan_step read_on(struct queue_scan *scan, struct search_room room,
                              struct listed_message *listed)
{
    if (scan->search.found.count) {
        give_next(scan, listed);
        return SCAN_FOUND;
    }
    if (scan->search.is_at_end)
        return SCAN_END;
    scan->has_rested = !scan->has_rested;
    if (scan->has_rested)
        return SCAN_RESTS;
    scan->search.room = room;
    scan->state = READING;
    scan->queue->journal->store->search(scan->queue->stored, &scan->search);
    return SCAN_WAITS;
}

static enum scan_step walk_on(struct queue_scan *scan, struct listed_message *listed)
{
    if (!scan->has_rested) {
        scan->has_rested = true;
        return SCAN_RESTS;
    }
    enum walk_step step = walk_next(&scan->walk, listed);
    if (step != WALK_MESSAGE)
        return step == WALK_BUSY ? SCAN_BUSY : step == WALK_END ? SCAN_END : wait_a_moment(scan);
    scan->search.place.id = listed->id;
    scan->has_rested = !message_filter_matches(scan->filter, listed);
    return scan->has_rested ? SCAN_RESTS : SCAN_FOUND;
}

enum scan_step queue_scan_next(struct queue_scan *scan, struct search_room room,
                               struct listed_message *listed)
{
    if (scan->queue->deleted)
        return SCAN_END;
    if (scan->queue->is_stored && !scan->queue->stored) /* its creation has yet to commit */
        return wait_a_moment(scan);
    switch (scan->state) {
    case CATCHING_UP:
        return catch_up(scan);
    case INDEXING:
        return await_offsets(scan);
    case BETWEEN_READS:
        return read_on(scan, room, listed);
    case WALKING:
        return walk_on(scan, listed);
    case FAILED:
        return SCAN_FAILED;
    default:
        return SCAN_WAITS;
    }
}

const struct search_place *queue_scan_place(const struct queue_scan *scan)
{
    return &scan->search.place;
}

const char *queue_scan_failure(const struct queue_scan *scan, bool *is_bad_place)
{
    *is_bad_place = scan->search.has_bad_place;
    return scan->failure;
}
