#include "bridge/stream/copy.h"

#include <inttypes.h>
#include <time.h>

#include "base/memory.h"
#include "bridge/stream/batch.h"
#include "bridge/stream/headers.h"

enum { RETRY_SECONDS = 1, LOOK_SECONDS = 2 };

static void wake_in(struct stream_copy *copy, time_t seconds)
{
    evtimer_add(copy->timer, &(struct timeval){.tv_sec = seconds});
}

static void let_go(struct stream_copy *copy)
{
    evtimer_del(copy->timer);
    survey_abandon(&copy->of_source);
    survey_abandon(&copy->of_target);
    stream_probe_abandon(copy->seek);
    client_channel_close(copy->reader);
    client_channel_close(copy->writer);
    copy->seek = NULL;
    copy->reader = copy->writer = NULL;
    batch_forget(copy);
    stream_times_free(&copy->times);
}

static void end(struct stream_copy *copy, enum stream_copy_state state)
{
    batch_clean_up(copy);
    let_go(copy);
    copy->status.state = state;
    copy->settings.ended(copy->settings.context);
}

#define FAIL(copy, ...)                                                                            \
    (problem_set(&(copy)->status.cause, __VA_ARGS__), end(copy, STREAM_COPY_FAILED))

static void start_again(struct stream_copy *copy)
{
    let_go(copy);
    copy->status.state = STREAM_COPY_STARTING;
    wake_in(copy, copy->is_stopping ? 0 : RETRY_SECONDS);
}

static void wait_for_stream(struct stream_copy *copy, const char *role)
{
    if (!copy->has_warned_of_wait)
        log_warning("stream %s: the %s has no such queue; waiting for it", copy->settings.name,
                    role);
    copy->has_warned_of_wait = true;
    start_again(copy);
}

/* A consumer's time-out and a commit that failed may pass, as a lost connection does. */
static void on_refusal(struct stream_copy *copy, const char *role, const struct reply *reply)
{
    const char *name = copy->settings.name;
    if (!reply || reply_mentions(reply, "delivery acknowledgement") ||
        reply_mentions(reply, "partial tx")) {
        start_again(copy);
    } else if (reply->code == REPLY_NOT_FOUND) {
        wait_for_stream(copy, role);
    } else if (reply_mentions(reply, ORIGIN_REFUSED) && !copy->settings.drops_origin) {
        log_warning("stream %s: the target says %.*s; going on with the default exchange, and the "
                    "stream's name as the routing key",
                    name, PRINT_BYTES(reply->text));
        copy->settings.drops_origin = true;
        start_again(copy);
    } else {
        FAIL(copy, "stream %s: the %s says %.*s; %s", name, role, PRINT_BYTES(reply->text),
             reply_mentions(reply, "user_id")
                 ? "give the target's user the tag impersonator, or use --drop-user-id"
                 : "let it accept that, and run the bridge again");
    }
}

static void note_renumbering(struct stream_copy *copy, const char *cause)
{
    if (!copy->status.is_renumbered)
        log_warning("stream %s: %s, so copies get other offsets than at the source; have its "
                    "consumers start at a time, or at 'first'",
                    copy->settings.name, cause);
    copy->status.is_renumbered = true;
}

/* Only the first message tells at which offset the source begins. */
static bool may_begin(struct stream_copy *copy, int64_t offset)
{
    if (copy->target_next > offset && !copy->settings.renumbers)
        return problem_set(&copy->status.cause,
                           "stream %s: the target has had other messages up to offset %" PRId64
                           ", and the source begins at %" PRId64 "; delete the target's stream and "
                           "declare it again, or use --renumber to copy behind them",
                           copy->settings.name, copy->target_next - 1, offset);
    if (copy->target_next > offset)
        note_renumbering(copy, "the target has other messages");
    else if (copy->target_next < offset && !copy->keeps_offsets)
        note_renumbering(copy, "the target cannot skip offsets");
    copy->has_begun = true;
    return true;
}

static void note_arrival(struct stream_copy *copy, int64_t offset)
{
    if (copy->awaited && offset > copy->awaited && !copy->has_told_of_gap) {
        log_info("stream %s: the source has nothing at offsets %" PRId64 " to %" PRId64
                 ": they have expired, or were no messages; later gaps are not logged",
                 copy->settings.name, copy->awaited, offset - 1);
        copy->has_told_of_gap = true;
    }
    copy->awaited = offset + 1;
}

static void send_held(struct stream_copy *copy)
{
    if (copy->held.count && !copy->committing && !batch_send(copy))
        end(copy, STREAM_COPY_FAILED);
}

static void on_delivery(void *context, struct client_message *message)
{
    struct stream_copy *copy = context;
    int64_t offset = offset_in_header(message, OFFSET_HEADER);
    int64_t awaited = copy->awaited;
    note_arrival(copy, offset);
    client_hold(copy->settings.source, message->size);
    *RING_PUSH(&copy->held, struct client_message *) = message;
    if (offset < awaited)
        FAIL(copy, "stream %s: the source sent a message without an offset of %" PRId64 " or more",
             copy->settings.name, awaited);
    else if (!copy->has_begun && !may_begin(copy, offset))
        end(copy, STREAM_COPY_FAILED);
    else if (!copy->is_stopping)
        send_held(copy);
}

static bool on_reader_method(void *context, uint32_t method, struct bytes fields)
{
    (void)fields;
    if (method == AMQP_BASIC_CANCEL_METHOD)
        start_again(context);
    return true;
}

static void on_reader_closed(void *context, const struct reply *reply)
{
    struct stream_copy *copy = context;
    copy->reader = NULL;
    on_refusal(copy, "source", reply);
}

/* A source that is still written to may never be found with nothing new, so two looks are enough.
 */
static void advance(struct stream_copy *copy, bool has_just_looked)
{
    const struct stream_copy_status *status = &copy->status;
    bool is_looking = copy->of_source.probe || copy->of_target.probe;
    bool is_at_end = status->position >= status->end && !is_looking;
    if (is_at_end && copy->settings.until_empty && (has_just_looked || status->looks > 1)) {
        end(copy, STREAM_COPY_FINISHED);
        return;
    }
    if (is_at_end && !evtimer_pending(copy->timer, NULL))
        wake_in(copy, has_just_looked ? LOOK_SECONDS : !copy->settings.until_empty);
    send_held(copy);
}

static bool on_writer_method(void *context, uint32_t method, struct bytes fields)
{
    (void)fields;
    struct stream_copy *copy = context;
    if (method != AMQP_TX_COMMIT_OK_METHOD)
        return true;
    if (!copy->committing)
        return false;
    batch_settle(copy);
    if (copy->is_stopping)
        end(copy, STREAM_COPY_STOPPED);
    else
        advance(copy, false);
    return true;
}

static void on_return(void *context, struct client_message *message)
{
    free(message);
    wait_for_stream(context, "target");
}

static void on_writer_closed(void *context, const struct reply *reply)
{
    struct stream_copy *copy = context;
    copy->writer = NULL;
    on_refusal(copy, "target", reply);
}

static void run(struct stream_copy *copy)
{
    static const struct client_channel_calls reading = {on_reader_method, on_delivery,
                                                        on_reader_closed};
    static const struct client_channel_calls writing = {on_writer_method, on_return,
                                                        on_writer_closed};
    copy->reader = client_channel_open(copy->settings.source, &reading, copy);
    copy->writer = client_channel_open(copy->settings.target, &writing, copy);
    if (!copy->reader || !copy->writer) {
        start_again(copy);
        return;
    }
    batch_prepare(copy);
    copy->awaited = copy->status.position;
    client_send(copy->reader, AMQP_BASIC_QOS_METHOD,
                &(amqp_basic_qos_t){.prefetch_count = copy->settings.prefetch});
    struct buffer start = {0};
    table_add_integer(&start, OFFSET_HEADER, 'l', copy->status.position);
    stream_consume(copy->reader, copy->settings.name, "bridge", &start);
    copy->status.state = STREAM_COPY_RUNNING;
    copy->has_warned_of_wait = false;
    advance(copy, true);
}

static void on_sought(void *context, const struct probe_answer *answer);

static void seek_or_run(struct stream_copy *copy)
{
    copy->sought_second = copy->keeps_offsets ? stream_times_next_seek(&copy->times) : 0;
    struct probe_question question = {.kind = PROBE_TIME, .from = copy->sought_second};
    if (!copy->sought_second)
        run(copy);
    else if (!(copy->seek = stream_probe_start(copy->settings.source, copy->settings.name, question,
                                               on_sought, copy)))
        start_again(copy);
}

static void on_sought(void *context, const struct probe_answer *answer)
{
    struct stream_copy *copy = context;
    copy->seek = NULL;
    if (!answer->is_known) {
        on_refusal(copy, "source", answer->refusal);
        return;
    }
    stream_times_note_seek(&copy->times, copy->sought_second,
                           answer->position.next ? answer->position.first : INT64_MAX);
    seek_or_run(copy);
}

/* Otherwise it has started again or ended. */
static bool has_found_stream(struct stream_copy *copy, const char *role,
                             const struct probe_answer *answer)
{
    if (!answer->is_known)
        on_refusal(copy, role, answer->refusal);
    else if (!answer->position.exists)
        wait_for_stream(copy, role);
    else if (!answer->position.is_stream)
        FAIL(copy, "queue %s is no stream at the %s; declare it as one at both ends",
             copy->settings.name, role);
    else
        return true;
    return false;
}

static void on_source_surveyed(void *context, const struct probe_answer *answer)
{
    struct stream_copy *copy = context;
    struct stream_copy_status *status = &copy->status;
    const struct queue_position *source = &answer->position;
    if (!has_found_stream(copy, "source", answer))
        return;
    status->end = source->first < source->next ? source->next : status->position;
    status->looks++;
    if (status->state == STREAM_COPY_RUNNING) {
        advance(copy, true);
    } else if (source->next && source->next < status->position) {
        FAIL(copy,
             "stream %s: the target has a copy up to offset %" PRId64
             ", but the source ends at %" PRId64
             ", so it is another stream; delete the target's and declare it again",
             copy->settings.name, status->position - 1, source->next - 1);
    } else {
        stream_times_begin(&copy->times, status->position, status->end, time(NULL));
        seek_or_run(copy);
    }
}

static void on_target_surveyed(void *context, const struct probe_answer *answer)
{
    struct stream_copy *copy = context;
    const struct queue_position *target = &answer->position;
    if (!has_found_stream(copy, "target", answer))
        return;
    if (copy->status.state == STREAM_COPY_RUNNING && target->copied < copy->position_at_look) {
        start_again(copy); /* it has been deleted and declared again */
        return;
    }
    if (target->copied && target->next != target->copied)
        note_renumbering(copy, "the target has other messages, or could not skip offsets");
    if (copy->status.state == STREAM_COPY_STARTING) {
        copy->keeps_offsets = copy->of_target.keeps_offsets;
        copy->status.position = target->copied;
        copy->has_begun = target->copied > 0;
    }
    copy->target_next = target->next;
    survey_start(&copy->of_source);
}

/* A target that does not keep offsets is asked only at the start, since that may take many reads.
 */
static void on_timer(evutil_socket_t socket, short events, void *context)
{
    (void)socket;
    (void)events;
    struct stream_copy *copy = context;
    bool is_running = copy->status.state == STREAM_COPY_RUNNING;
    copy->position_at_look = copy->status.position;
    if (!copy->is_stopping)
        survey_start(is_running && !copy->keeps_offsets ? &copy->of_source : &copy->of_target);
    else if (!copy->committing)
        end(copy, STREAM_COPY_STOPPED);
}

struct stream_copy *stream_copy_create(const struct stream_copy_settings *settings)
{
    struct stream_copy *copy = allocate(sizeof *copy);
    *copy = (struct stream_copy){
        .settings = *settings,
        .timer = evtimer_new(client_base(settings->source), on_timer, copy),
        .of_source = {.client = settings->source,
                      .stream = settings->name,
                      .done = on_source_surveyed,
                      .context = copy},
        .of_target = {.client = settings->target,
                      .stream = settings->name,
                      .is_of_target = true,
                      .done = on_target_surveyed,
                      .context = copy},
    };
    wake_in(copy, 0);
    return copy;
}

void stream_copy_stop(struct stream_copy *copy)
{
    copy->is_stopping = true;
    if (copy->status.state <= STREAM_COPY_RUNNING)
        wake_in(copy, 0);
}

void stream_copy_free(struct stream_copy *copy)
{
    if (!copy)
        return;
    let_go(copy);
    event_free(copy->timer);
    free(copy);
}

const struct stream_copy_status *stream_copy_status(const struct stream_copy *copy)
{
    return &copy->status;
}
