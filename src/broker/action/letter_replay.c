#include "broker/action/letter_replay.h"

#include "broker/queue/limits.h"
#include "broker/transfer/change.h"
#include "codec/json.h"

enum { LOOK_AGAIN_MS = 2, LONGEST_WAIT_MS = 60000, STEP_LETTERS = 1000, MOST_LISTED_IDS = 1000 };

struct letter_replay {
    struct list link; /* in broker->letter_replays */
    struct queue *queue;
    json_t *arguments; /* of the next step */
    json_int_t count;
    json_t *left;
    bool is_last_step_done;
    char *failure;

    bool is_filling; /* it counts in queue->actions.filling */
    struct tally reserved;
    struct count_mark mark;
    struct timer timer;
    int64_t deadline;

    action_done_fn *done;
    void *context;
};

static json_int_t left_count(const struct letter_replay *replay, const char *reason)
{
    return json_integer_value(json_object_get(json_object_get(replay->left, reason), "count"));
}

static void note_left(struct letter_replay *replay, const json_t *step, const char *reason)
{
    json_t *more = json_object_get(step, reason);
    if (!json_array_size(more))
        return;
    json_int_t count = left_count(replay, reason) + (json_int_t)json_array_size(more);
    if (!json_object_get(replay->left, reason))
        json_object_set_new(replay->left, reason, json_pack("{s:i, s:[]}", "count", 0, "ids"));
    json_t *left = json_object_get(replay->left, reason);
    json_t *ids = json_object_get(left, "ids");
    json_object_set_new(left, "count", json_integer(count));
    for (size_t i = 0; i < json_array_size(more) && json_array_size(ids) < MOST_LISTED_IDS; i++)
        json_array_append(ids, json_array_get(more, i));
}

static json_t *report_of(const struct letter_replay *replay)
{
    if (!json_object_size(replay->left))
        return json_pack("{s:I}", "replayed", replay->count);
    bool is_full = left_count(replay, "no_room") > 0;
    const char *error = is_full ? "no_room" : "no_subscriber";
    return json_pack("{s:I, s:O, s:s, s:o}", "replayed", replay->count, "left", replay->left,
                     "error", error, "reason",
                     json_sprintf("%lld were replayed, and %lld stay dead letters: %s",
                                  replay->count, left_count(replay, error),
                                  is_full ? "the queue is full"
                                          : "whoever gave them up has no subscription now"));
}

static void reserve(struct letter_replay *replay, struct tally tally)
{
    struct tally *arriving = &replay->queue->actions.arriving;
    tally_add_to(arriving, (struct tally){tally.count - replay->reserved.count,
                                          tally.bytes - replay->reserved.bytes});
    replay->reserved = tally;
}

static void set_filling(struct letter_replay *replay, bool is_filling)
{
    replay->queue->actions.filling -= replay->is_filling;
    replay->queue->actions.filling += is_filling;
    replay->is_filling = is_filling;
    replay->queue->broker->progressed = true;
}

static void on_finished(void *context, json_t *answer, const char *failure)
{
    (void)answer;
    (void)failure; /* the request is still open, and so is tried again */
    struct letter_replay *replay = context;
    json_t *report = replay->failure ? NULL : report_of(replay);
    list_remove(&replay->link);
    replay->done(replay->context, report, replay->failure);
    json_decref(report);
    json_decref(replay->arguments);
    json_decref(replay->left);
    queue_release(replay->queue);
    free(replay->failure);
    free(replay);
}

static void note_failure(struct letter_replay *replay, const char *failure)
{
    if (failure && !replay->failure)
        replay->failure =
            format_text("stopped after at least %lld were replayed: %s", replay->count, failure);
}

static void end(struct letter_replay *replay, const char *failure)
{
    note_failure(replay, failure);
    reserve(replay, (struct tally){0});
    set_filling(replay, false);
    struct store *store = replay->queue->deleted ? NULL : replay->queue->journal->store;
    bool records = store && !replay->failure && json_object_get(replay->arguments, "request");
    if (records)
        json_object_set_new(replay->arguments, "outcome", report_of(replay));
    if (!records || store->ask(store, "finish_request", replay->arguments, on_finished, replay))
        on_finished(replay, NULL, NULL);
}

static void look_soon(struct letter_replay *replay)
{
    struct clock *clock = &replay->queue->broker->clock;
    timer_set(clock, &replay->timer, clock->now + LOOK_AGAIN_MS);
}

static void begin_wait(struct letter_replay *replay)
{
    replay->mark = (struct count_mark){0};
    replay->deadline = replay->queue->broker->clock.now + LONGEST_WAIT_MS;
    look_soon(replay);
}

/* A step that has failed may yet have committed, so its room is kept until the count. */
static void on_step(void *context, json_t *step, const char *failure)
{
    struct letter_replay *replay = context;
    note_failure(replay, failure);
    replay->count += json_integer_value(json_object_get(step, "count"));
    if (replay->queue->stored && !replay->queue->deleted && replay->queue->journal->store)
        replay->queue->journal->store->note_events(replay->queue->stored);
    note_left(replay, step, "no_room");
    note_left(replay, step, "no_subscriber");
    replay->is_last_step_done = !json_is_integer(json_object_get(step, "after"));
    json_object_set(replay->arguments, "after", json_object_get(step, "after"));
    json_object_set(replay->arguments, "last", json_object_get(step, "last"));
    if (replay->queue->deleted || replay->queue->broker->stopping)
        end(replay, replay->is_last_step_done ? NULL : "the queue is no longer served here");
    else
        begin_wait(replay);
}

/* Once a letter has not fitted, no later one may overtake it. */
static void take_room(struct letter_replay *replay)
{
    const struct queue *queue = replay->queue;
    struct tally room = queue_room(queue);
    if (left_count(replay, "no_room"))
        room.count = 0;
    json_object_set_new(replay->arguments, "room",
                        room.count == UNLIMITED ? json_null() : json_integer(room.count));
    json_object_set_new(replay->arguments, "room_bytes",
                        room.bytes == UNLIMITED ? json_null() : json_integer(room.bytes));
    if (room.count > 0 && room.bytes >= 0)
        reserve(replay, (struct tally){room.count < STEP_LETTERS ? room.count : STEP_LETTERS,
                                       room.bytes == UNLIMITED ? 0 : room.bytes});
}

static void send_step(struct letter_replay *replay)
{
    struct store *store = replay->queue->journal->store;
    take_room(replay);
    const char *failure =
        store->ask(store, "replay_dead_letters", replay->arguments, on_step, replay);
    if (failure)
        end(replay, failure);
}

/* Only the room of a queue with a limit depends on what SQL has just sent, or on other actions. */
static bool is_ready(struct letter_replay *replay)
{
    struct queue *queue = replay->queue;
    if (!queue->stored)
        return false;

    if (queue_is_limited(queue) && !replay->is_filling && !replay->is_last_step_done) {
        if (queue->actions.filling)
            return false;
        set_filling(replay, true);
        replay->mark = (struct count_mark){0};
        /* A commit ends the watcher's wait inside PostgreSQL. */
        journal_submit(queue->journal, change_create(CHANGE_SAVE, &queue, 1), NULL);
    }
    return (!replay->is_filling && !(replay->is_last_step_done && replay->count)) ||
           queue->journal->store->is_counted(queue->stored, &replay->mark);
}

static const char *obstacle_to(const struct letter_replay *replay)
{
    const struct queue *queue = replay->queue;
    if (queue->deleted || queue->broker->stopping)
        return "the queue is no longer served here";
    if (queue->journal->is_out || !queue->journal->store)
        return OUTAGE_REASON;
    return queue->broker->clock.now > replay->deadline
               ? "gave up waiting for PostgreSQL to count the messages"
               : NULL;
}

static void on_due(struct timer *timer)
{
    struct letter_replay *replay = CONTAINER_OF(timer, struct letter_replay, timer);
    const char *obstacle = obstacle_to(replay);
    if (!obstacle && !is_ready(replay)) {
        look_soon(replay);
    } else if (obstacle || replay->is_last_step_done) {
        end(replay, replay->is_last_step_done ? NULL : obstacle);
    } else {
        reserve(replay, (struct tally){0});
        send_step(replay);
    }
}

bool letters_are_named(const json_t *body, size_t other_keys)
{
    const json_t *ids = json_object_get(body, "ids");
    for (size_t i = 0; i < json_array_size(ids); i++)
        if (!json_is_integer(json_array_get(ids, i)))
            return false;
    return json_object_size(body) == 1 + other_keys &&
           (json_is_array(ids) || json_is_true(json_object_get(body, "all")));
}

struct outcome letter_replay_start(struct queue *queue, json_t *body, const char *request,
                                   action_done_fn *done, void *context)
{
    const json_t *to = json_object_get(body, "to");
    bool is_to_everyone = bytes_are(json_text(to), "everyone");
    if (!letters_are_named(body, to != NULL))
        return refuse(REPLY_PRECONDITION_FAILED, LETTERS_BODY_RULE);
    if (to && !is_to_everyone && !bytes_are(json_text(to), "consumer"))
        return refuse(REPLY_PRECONDITION_FAILED, "to is \"consumer\" or \"everyone\"");
    struct letter_replay *replay = allocate(sizeof *replay);
    *replay = (struct letter_replay){
        .queue = queue_retain(queue),
        .arguments =
            json_pack("{s:o, s:o, s:O*, s:b, s:s*}", "vhost", json_from_bytes(queue->vhost->name),
                      "name", json_from_bytes(queue->target.name), "ids",
                      json_object_get(body, "ids"), "everyone", is_to_everyone, "request", request),
        .left = json_object(),
        .timer.fire = on_due,
        .done = done,
        .context = context};
    list_append(&queue->broker->letter_replays, &replay->link);
    begin_wait(replay);
    return DONE;
}

bool letter_replay_is_under_way(const struct broker *broker, const char *request)
{
    list_for_each (replay, &broker->letter_replays, struct letter_replay, link)
        if (bytes_are(json_bytes(replay->arguments, "request"), request))
            return true;
    return false;
}
