#include "store/pgque/stored_stream.h"

#include "store/pgque/commit_order.h"

enum {
    /* Passes that nobody waits for: of one stream, and of all. */
    PASS_INTERVAL_MS = 200,
    TURN_MS = 10,
    EVENTS_FOR_A_PASS = 8192, /* so many do not wait their turn */
    REST_MS = 3,              /* between passes for readers, if commits come during them */
    /* An event counts as sent at its ev_time, unless it is seen to commit more than this later. */
    COMMIT_SLACK_MS = 250,
    LOOKS_FOR_A_LIMIT = 16, /* while a stream grows by its size limit */
};

enum need { NEEDS_NOTHING, NEEDS_PACED_PASS, NEEDS_PASS_NOW };

enum pass_state { WAITING, NEXT /* in to_index_now */, IN_PASS };

struct stored_stream {
    struct stored_queue *stored;
    struct streams *streams;
    struct list in_to_index;
    struct timer pace_timer;
    struct commit_order order;
    enum need need;
    enum pass_state state;
    int64_t passed_at;
    int64_t rests_until;
    size_t own_events; /* since the last pass began */
    bool needs_long;   /* the next transaction is a large one */
    int64_t sent_step; /* the last of the pass under way */

    /* A mark is reached by a whole pass that began after it was given out. */
    uint64_t asked_mark;
    uint64_t sent_mark;
    uint64_t reached_mark;

    bool has_bounds;
    struct stream_bounds bounds;
    int64_t retention_due_at;
    bool is_retention_hurried;
    int64_t grown_bytes;   /* since the last look */
    int64_t blocked_since; /* or 0 */
};

static void on_turn_over(struct timer *timer)
{
    (void)timer;
}

void streams_init(struct streams *streams, struct store_context *context)
{
    *streams = (struct streams){.context = context, .turn_timer.fire = on_turn_over};
    list_init(&streams->to_index_now);
    list_init(&streams->to_index);
}

void streams_free(struct streams *streams)
{
    timer_cancel(streams->context->clock, &streams->turn_timer);
}

struct stored_queue *streams_next_to_index(struct streams *streams)
{
    struct stored_stream *stream =
        LIST_POP(&streams->to_index_now, struct stored_stream, in_to_index);
    if (!stream && !timer_is_set(&streams->turn_timer)) {
        stream = LIST_POP(&streams->to_index, struct stored_stream, in_to_index);
        if (stream)
            context_set_timer(streams->context, &streams->turn_timer, TURN_MS);
    }
    if (!stream)
        return NULL;
    stream->state = IN_PASS;
    return stream->stored;
}

static void review(struct stored_stream *stream)
{
    struct store_context *context = stream->stored->context;
    if (stream->need == NEEDS_NOTHING || stream->state != WAITING ||
        !stored_queue_is_live(stream->stored))
        return;
    if (context->is_stopping)
        stream->need = NEEDS_PASS_NOW;
    bool has_readers = storage_window(stream->stored->queue);
    int64_t due = stream->need == NEEDS_PASS_NOW ? 0
                  : has_readers                  ? stream->rests_until
                                                 : stream->passed_at + PASS_INTERVAL_MS;
    if (due > context_now(context)) {
        timer_set_by(context->clock, &stream->pace_timer, due);
    } else if (has_readers || stream->need == NEEDS_PASS_NOW) {
        stream->state = NEXT;
        list_move_to_end(&stream->streams->to_index_now, &stream->in_to_index);
    } else {
        list_enlist(&stream->streams->to_index, &stream->in_to_index);
    }
}

void streams_review(struct streams *streams)
{
    map_for_each (stored, &streams->context->queues, struct stored_queue)
        if (stored->stream)
            review(stored->stream);
}

static void ask_for_pass(struct stored_stream *stream, enum need need)
{
    stream->need = need > stream->need ? need : stream->need;
    review(stream);
}

static void on_pause_over(struct timer *timer)
{
    review(CONTAINER_OF(timer, struct stored_stream, pace_timer));
}

void stored_stream_create(struct streams *streams, struct stored_queue *stored)
{
    if (!stored->options.is_stream)
        return;
    stored->stream = allocate(sizeof *stored->stream);
    *stored->stream = (struct stored_stream){
        .stored = stored, .streams = streams, .pace_timer.fire = on_pause_over};
    list_init(&stored->stream->in_to_index);
    streams->count++;
    ask_for_pass(stored->stream, NEEDS_PASS_NOW);
}

void stored_stream_close(struct stored_queue *stored)
{
    if (!stored->stream)
        return;
    list_remove(&stored->stream->in_to_index);
    timer_cancel(stored->context->clock, &stored->stream->pace_timer);
    stored->stream->streams->count--;
}

void stored_stream_free(struct stored_queue *stored)
{
    if (stored->stream)
        commit_order_free(&stored->stream->order);
    free(stored->stream);
}

static int64_t steady_now(const struct store_context *context)
{
    return due_time_to_stored(&context->database_clock, context_now(context));
}

static void note_order(struct stored_queue *stored, const struct range_set *finished)
{
    commit_order_note(&stored->stream->order, finished,
                      steady_now(stored->context) - COMMIT_SLACK_MS);
}

void stream_note_events(struct stored_queue *stored)
{
    note_order(stored, &stored->context->snapshot.finished);
    ask_for_pass(stored->stream, NEEDS_PACED_PASS);
}

void stream_note_own_commit(struct stored_queue *stored, const struct range_set *before,
                            int64_t txid, size_t events)
{
    struct stored_stream *stream = stored->stream;
    note_order(stored, before);
    note_order(stored, RANGE_SET_OF(txid, txid + 1));
    stream->own_events += events;
    ask_for_pass(stream,
                 stream->own_events < EVENTS_FOR_A_PASS ? NEEDS_PACED_PASS : NEEDS_PASS_NOW);
}

bool stream_is_current(struct stored_queue *stored, uint64_t *mark)
{
    struct stored_stream *stream = stored->stream;
    if (!*mark || *mark > stream->asked_mark) { /* or it is from a former stream of that name */
        *mark = stream->asked_mark = stream->sent_mark + 1;
        ask_for_pass(stream, NEEDS_PASS_NOW);
    }
    return stream->reached_mark >= *mark;
}

bool stream_begin_pass(struct stored_queue *stored, struct parameters *parameters)
{
    struct stored_stream *stream = stored->stream;
    struct store_context *context = stored->context;
    assert(stream->state == IN_PASS && snapshot_is_known(&context->snapshot));
    note_order(stored, &context->snapshot.finished);
    stream->need = NEEDS_NOTHING;
    stream->sent_step = stream->order.last_step;
    stream->sent_mark = stream->asked_mark;
    stream->passed_at = context_now(context);
    stream->own_events = 0;
    bool takes_all = stream->sent_mark > stream->reached_mark;
    parameter_bytes(parameters, stored->name);
    parameter_commit_order(parameters, &stream->order);
    parameter_integer(parameters, takes_all ? steady_now(context) - COMMIT_SLACK_MS : 0);
    parameter_integer(parameters, steady_now(context));
    parameter_integer(parameters, stream->needs_long);
    return stream->needs_long;
}

void stream_end_pass(struct stored_queue *stored, int64_t left_step, bool needs_long)
{
    struct stored_stream *stream = stored->stream;
    bool is_whole = left_step < 0;
    bool was_full = commit_order_is_full(&stream->order);
    stream->state = WAITING;
    if (stream->need != NEEDS_NOTHING)
        stream->rests_until = context_now(stored->context) + REST_MS;
    stream->needs_long = needs_long;
    commit_order_forget(&stream->order, is_whole ? stream->sent_step + 1
                                                 : lesser(left_step, stream->sent_step + 1));
    if (is_whole && stream->reached_mark < stream->sent_mark) {
        stream->reached_mark = stream->sent_mark;
        storage_wake(stored->queue);
    }
    if (was_full) /* it may have passed over the last commits */
        stream->asked_mark = stream->sent_mark + 1;
    ask_for_pass(stream, is_whole && !was_full ? NEEDS_NOTHING : NEEDS_PASS_NOW);
}

int64_t stream_end(const struct stored_queue *stored)
{
    return stored->stream->bounds.next;
}

void stream_note_bounds(struct stored_queue *stored, const PGresult *result)
{
    struct stored_stream *stream = stored->stream;
    if (PQntuples(result) == 0)
        return;
    struct row row = row_of(result, 0);
    struct stream_bounds bounds;
    bounds.first = row_integer(&row);
    bounds.next = row_integer(&row);
    bounds.bytes = row_integer(&row);
    bounds.last_chunk = row_integer(&row);
    bounds.copied = row_integer(&row);
    bool is_same = bounds.first == stream->bounds.first && bounds.next == stream->bounds.next;
    if (bounds.first < stream->bounds.first || bounds.next < stream->bounds.next ||
        (is_same && stream->has_bounds))
        return;
    stream->grown_bytes += greater(bounds.bytes - stream->bounds.bytes, 0);
    stream->is_retention_hurried |=
        stream->grown_bytes > stored->options.max_bytes / LOOKS_FOR_A_LIMIT;
    stream->has_bounds = true;
    stream->bounds = bounds;
    storage_set_stream(stored->queue, bounds);
    storage_wake(stored->queue);
}

bool stream_is_due_for_retention(const struct stored_queue *stored)
{
    const struct stored_stream *stream = stored->stream;
    return stream->is_retention_hurried || stream->retention_due_at <= context_now(stored->context);
}

void stream_begin_retention(struct stored_queue *stored)
{
    stored->stream->is_retention_hurried = false;
    stored->stream->grown_bytes = 0;
}

void stream_hurry_retention(struct stored_queue *stored)
{
    stored->stream->is_retention_hurried = true;
}

void stream_put_off_retention(struct stored_queue *stored, int64_t delay)
{
    stored->stream->retention_due_at = context_now(stored->context) + delay;
}

int64_t stream_note_blocked(struct stored_queue *stored, bool is_blocked)
{
    struct stored_stream *stream = stored->stream;
    int64_t now = context_now(stored->context);
    if (!is_blocked || !stream->blocked_since)
        stream->blocked_since = is_blocked ? now : 0;
    return is_blocked ? now - stream->blocked_since : 0;
}
