#include "cli/migrate/queue_move.h"

#include <inttypes.h>

#include "base/alarm.h"
#include "base/memory.h"
#include "bridge/stream/copy.h"
#include "cli/migrate/remains.h"
#include "cli/migrate/selection.h"
#include "codec/origin.h"
#include "shovel/shovel.h"

enum {
    PREFETCH = 500,
    /* Below any client's. Below 0 it also keeps a federated queue from drawing on its upstream. */
    CONSUMER_PRIORITY = -1000000,
    TROUBLE_SHOWS_MS = 3000,
    COPY_AGAIN_MS = 10000,
};

struct queue_move {
    char *name;
    bool is_auto_delete;
    bool yields; /* it pauses while a client consumes at the source */
    bool runs;
    struct shovel *shovel;

    struct stream_copy *copy; /* in place of the shovel */
    struct stream_copy_settings copy_settings;
    uint64_t copied_earlier;

    unsigned counts;    /* as last seen */
    int64_t counted_at; /* when they were last seen to grow, */
    int64_t asked_at;   /* and the time before: the last count was asked for after about this */
    struct problem trouble;
    int64_t trouble_at;
};

static bool route(void *context, const struct client_message *message,
                  struct shovel_publish *publish)
{
    const struct queue_move *move = context;
    struct properties properties;
    properties_parse(message->properties, &properties);
    origin_wrap(&(struct origin){message->exchange, message->routing_key, NO_OFFSET, 0},
                &properties, publish->space);
    publish->properties = buffer_bytes(publish->space);
    publish->exchange = BYTES(ORIGIN_EXCHANGE);
    publish->routing_key = bytes_of_text(move->name);
    return true;
}

static void on_notice(void *context, const struct shovel_notice *notice)
{
    struct queue_move *move = context;
    if (notice->event == SHOVEL_SOURCE_REFUSED || notice->event == SHOVEL_TARGET_REFUSED)
        problem_set(&move->trouble, "the %s says %.*s",
                    notice->event == SHOVEL_SOURCE_REFUSED ? "source" : "target",
                    PRINT_BYTES(notice->reply.text));
    else if (notice->event == SHOVEL_NACKED)
        problem_set(&move->trouble, "the target nacks, as a full queue does");
    else if (notice->event == SHOVEL_RETURNED)
        problem_set(&move->trouble, "the target has no such queue");
    else if (notice->event == SHOVEL_TOO_LARGE)
        problem_set(&move->trouble, "a message's properties exceed the target's frame_max");
    else
        return;
    move->trouble_at = alarm_now();
}

/* The end of a consumer would delete an auto-delete queue, with all that it still holds. */
static void start_shovel(struct queue_move *move, struct amqp_client *const clients[SIDE_COUNT])
{
    struct buffer arguments = {0};
    table_add_integer(&arguments, "x-priority", 'I', CONSUMER_PRIORITY);
    move->shovel =
        shovel_create(&(struct shovel_settings){.source = clients[FROM],
                                                .target = clients[TO],
                                                .queue = bytes_of_text(move->name),
                                                .consumer_tag = BYTES("migrate"),
                                                .consumer_arguments = buffer_bytes(&arguments),
                                                .prefetch = PREFETCH,
                                                .unroutable = SHOVEL_RETRY_UNROUTABLE,
                                                .counts_queue = true,
                                                .starts_paused = true,
                                                .gets = move->is_auto_delete,
                                                .route = route,
                                                .notice = on_notice,
                                                .context = move});
    buffer_free(&arguments);
}

static void on_copy_ended(void *context)
{
    struct queue_move *move = context;
    move->trouble = stream_copy_status(move->copy)->cause;
    move->trouble_at = alarm_now();
}

static bool is_stream(const json_t *queue)
{
    return bytes_are(json_bytes(queue, "type"), "stream") ||
           bytes_are(json_bytes(json_object_get(queue, "arguments"), "x-queue-type"), "stream");
}

struct queue_move *queue_move_create(struct amqp_client *const clients[SIDE_COUNT],
                                     const json_t *queue, const struct migration_settings *settings)
{
    struct queue_move *move = allocate_zeroed(sizeof *move);
    move->name = format_text("%s", json_text_at(queue, "name"));
    move->is_auto_delete = is_set(queue, "auto_delete");
    move->copy_settings = (struct stream_copy_settings){.source = clients[FROM],
                                                        .target = clients[TO],
                                                        .name = move->name,
                                                        .fanout = "",
                                                        .prefetch = PREFETCH,
                                                        .renumbers = settings->renumbers,
                                                        .ended = on_copy_ended,
                                                        .context = move};
    if (is_stream(queue))
        move->copy = stream_copy_create(&move->copy_settings);
    else
        start_shovel(move, clients);
    queue_move_update(move, queue);
    return move;
}

void queue_move_free(struct queue_move *move)
{
    shovel_free(move->shovel);
    stream_copy_free(move->copy);
    free(move->name);
    free(move);
}

/* With these, a second consumer would break the order that the application relies on, or take
 * messages from a consumer to where they may be dropped for want of one. */
bool queue_move_update(struct queue_move *move, const json_t *queue)
{
    static const char *const settings[] = {
        "single-active-consumer", "message-ttl",     "expires", "max-length",
        "max-length-bytes",       "internal-purpose"};
    move->yields = move->is_auto_delete;
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        move->yields |= queue_has_setting(queue, settings[i]);
    return is_stream(queue) == (move->copy != NULL) &&
           is_set(queue, "auto_delete") == move->is_auto_delete;
}

static void note_counts(struct queue_move *move, unsigned counts)
{
    if (counts == move->counts)
        return;
    move->counts = counts;
    move->asked_at = move->counted_at;
    move->counted_at = alarm_now();
}

static void review_copy(struct queue_move *move)
{
    const struct stream_copy_status *status = stream_copy_status(move->copy);
    note_counts(move, status->looks);
    if (status->state != STREAM_COPY_FAILED || alarm_now() < move->trouble_at + COPY_AGAIN_MS)
        return;
    move->copied_earlier += status->moved;
    stream_copy_free(move->copy);
    move->copy = stream_copy_create(&move->copy_settings);
    move->counts = 0;
}

void queue_move_review(struct queue_move *move)
{
    if (move->copy) {
        review_copy(move);
        return;
    }
    struct shovel_status status = shovel_status(move->shovel);
    note_counts(move, status.counts);
    bool runs = status.counts && !(move->yields && status.other_consumers);
    if (runs != move->runs)
        shovel_set_paused(move->shovel, !runs);
    move->runs = runs;
}

void queue_move_stop(struct queue_move *move)
{
    if (move->shovel)
        shovel_stop(move->shovel);
    else if (!queue_move_has_stopped(move))
        stream_copy_stop(move->copy);
}

bool queue_move_has_stopped(const struct queue_move *move)
{
    return move->shovel ? !shovel_status(move->shovel).in_flight
                        : stream_copy_status(move->copy)->state > STREAM_COPY_RUNNING;
}

uint64_t queue_move_total(const struct queue_move *move)
{
    return move->shovel ? shovel_status(move->shovel).moved
                        : move->copied_earlier + stream_copy_status(move->copy)->moved;
}

static void add_stream_remains(const struct queue_move *move, const json_t *queue, json_t *rows)
{
    const struct stream_copy_status *status = stream_copy_status(move->copy);
    if (status->state == STREAM_COPY_FAILED)
        remains_add(rows, true, "stream", queue, "%s", status->cause.text);
    else if (status->state != STREAM_COPY_RUNNING)
        remains_add(rows, true, "stream", queue, "starting");
    else if (status->position < status->end)
        remains_add(rows, true, "stream", queue, "%" PRId64 " to copy",
                    status->end - status->position);
}

/* NULL if all is well, and nothing is left. */
static const char *remark_on(const struct queue_move *move, const struct shovel_status *status,
                             bool shows_messages)
{
    if (move->trouble_at && alarm_now() < move->trouble_at + TROUBLE_SHOWS_MS)
        return move->trouble.text;
    if (status->state == SHOVEL_STARTING || !status->counts)
        return "starting";
    if (!status->ready && !shows_messages)
        return NULL;
    if (status->state == SHOVEL_BLOCKED)
        return "the target takes none at present";
    if (status->other_consumers)
        return move->yields ? "left to its consumers" : "its consumers are served first";
    return status->ready || status->held ? "moving" : "so its statistics say";
}

void queue_move_add_remains(const struct queue_move *move, const json_t *queue,
                            bool is_fed_by_rounds, json_t *rows)
{
    if (move->copy) {
        add_stream_remains(move, queue, rows);
        return;
    }
    struct shovel_status status = shovel_status(move->shovel);
    const char *remark = remark_on(
        move, &status, !is_fed_by_rounds && (status.held || json_number_at(queue, "messages")));
    if (remark)
        remains_add(rows, true, "queue", queue, "%" PRId64 " ready, %" PRId64 " unacked; %s",
                    status.ready || status.held ? status.ready
                                                : json_number_at(queue, "messages_ready"),
                    greater(json_number_at(queue, "messages_unacknowledged"), (int64_t)status.held),
                    remark);
}

bool queue_move_is_counted_since(const struct queue_move *move, int64_t time)
{
    return move->asked_at >= time;
}
