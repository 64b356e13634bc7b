#include "bridge/mover.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/alarm.h"
#include "bridge/stream/probe.h"

enum { WARNING_PAUSE_MS = 10000, PROBE_STEP = 1 };

static const char *queue_of(const struct mover *mover)
{
    return mover->subject->is_exchange ? mover->own_name : mover->subject->name;
}

static void add_binding(struct setup *setup, const struct mover *mover, const char *key)
{
    setup_add(setup, AMQP_QUEUE_BIND_METHOD,
              &(amqp_queue_bind_t){.queue = amqp_cstring_bytes(mover->own_name),
                                   .exchange = amqp_cstring_bytes(mover->subject->name),
                                   .routing_key = amqp_cstring_bytes(key)},
              NO_BYTES);
}

/* No binding takes all of a direct exchange's messages, and the bridge must not seem to. AMQP tells
 * an exchange's type only by refusing to declare it as another, which is PROBE_STEP. */
static void follow_exchange(struct setup *setup, const struct mover *mover)
{
    const struct subject *subject = mover->subject;
    amqp_bytes_t exchange = amqp_cstring_bytes(subject->name);
    setup_add(setup, AMQP_EXCHANGE_DECLARE_METHOD,
              &(amqp_exchange_declare_t){.exchange = exchange, .passive = true}, NO_BYTES);
    if (!subject->key_count)
        setup_add_refused(setup, AMQP_EXCHANGE_DECLARE_METHOD,
                          &(amqp_exchange_declare_t){.exchange = exchange,
                                                     .type = amqp_cstring_bytes("direct"),
                                                     .durable = true},
                          "PRECONDITION_FAILED - inequivalent arg 'type'");
    setup_add(
        setup, AMQP_QUEUE_DECLARE_METHOD,
        &(amqp_queue_declare_t){.queue = amqp_cstring_bytes(mover->own_name), .durable = true},
        NO_BYTES);
    for (size_t i = 0; i < subject->key_count; i++)
        add_binding(setup, mover, subject->keys[i]);
    if (!subject->key_count)
        add_binding(setup, mover, "#");
}

static bool has_foreign_user(const struct mover *mover, const struct properties *properties)
{
    const char *login = mover->settings->to.user;
    return properties_have(properties, PROPERTY_USER_ID) &&
           !(login && bytes_are(properties->values[PROPERTY_USER_ID], login));
}

static bool route(void *context, const struct client_message *message,
                  struct shovel_publish *publish)
{
    struct mover *mover = context;
    struct properties properties;
    properties_parse(message->properties, &properties);
    if (has_foreign_user(mover, &properties) && mover->settings->drops_user_id) {
        properties_unset(&properties, PROPERTY_USER_ID);
        properties_encode(&properties, publish->space);
        publish->properties = buffer_bytes(publish->space);
    }
    publish->is_trial = has_foreign_user(mover, &properties);
    if (mover->subject->is_exchange)
        publish->exchange = bytes_of_text(mover->subject->name);
    else
        queue_path_address(&mover->path, shovel_target_channel(mover->shovel), &properties,
                           publish);
    return true;
}

/* For what is tried again and again. */
static bool may_warn(struct mover *mover)
{
    int64_t now = alarm_now();
    if (now < mover->warn_at)
        return false;
    mover->warn_at = now + WARNING_PAUSE_MS;
    return true;
}

static void fail_at_probe(struct mover *mover, struct reply reply)
{
    if (reply.code && reply.code != REPLY_PRECONDITION_FAILED)
        peer_fail(mover->source,
                  "cannot learn the type of %s %s: %.*s; give --binding-key after it",
                  PRINT_SUBJECT(mover), PRINT_BYTES(reply.text));
    else
        peer_fail(mover->source,
                  "%s %s is direct; give --binding-key after it for each routing key",
                  PRINT_SUBJECT(mover));
}

static void on_copy_ended(void *context)
{
    struct mover *mover = context;
    const struct stream_copy_status *status = stream_copy_status(mover->copy);
    if (status->state == STREAM_COPY_FAILED)
        peer_fail(mover->target, "%s", status->cause.text);
}

static void begin_copy(struct mover *mover)
{
    const struct bridge_settings *settings = mover->settings;
    shovel_free(mover->shovel);
    mover->shovel = NULL;
    mover->copy =
        stream_copy_create(&(struct stream_copy_settings){.source = mover->source->client,
                                                          .target = mover->target->client,
                                                          .name = mover->subject->name,
                                                          .fanout = mover->own_name,
                                                          .prefetch = settings->prefetch,
                                                          .until_empty = settings->until_empty,
                                                          .drops_origin = settings->drops_origin,
                                                          .drops_user_id = settings->drops_user_id,
                                                          .renumbers = settings->renumbers,
                                                          .ended = on_copy_ended,
                                                          .context = mover});
    if (mover->is_stopping)
        stream_copy_stop(mover->copy);
}

static void on_source_refusal(struct mover *mover, const struct shovel_notice *notice)
{
    struct bytes text = notice->reply.text;
    if (notice->is_of_setup && notice->step == PROBE_STEP && !mover->subject->key_count)
        fail_at_probe(mover, notice->reply);
    else if (is_refusal_of_stream(&notice->reply) && !mover->subject->is_exchange)
        begin_copy(mover);
    else if (is_refusal_of_stream(&notice->reply))
        peer_fail(mover->source, "queue %s is a stream; declare it as a classic or quorum queue",
                  queue_of(mover));
    else if (!shovel_status(mover->shovel).has_consumed)
        peer_fail(mover->source, "%.*s; check --%s %s and the user's permissions",
                  PRINT_BYTES(text), PRINT_SUBJECT(mover));
    else if (may_warn(mover))
        log_warning("%s %s: the source says %.*s; trying again", PRINT_SUBJECT(mover),
                    PRINT_BYTES(text));
}

static const char *remedy_for(struct reply reply)
{
    if (bytes_start_with(reply.text, BYTES("PRECONDITION_FAILED - user_id")))
        return "give the target's user the tag impersonator, or use --drop-user-id";
    if (reply_mentions(&reply, NEEDED_ORIGIN_REFUSED))
        return "give the target's user that right, or use --keep-keys or --drop-origin";
    return "let the target accept it, and run the bridge again";
}

static void on_target_refusal(struct mover *mover, struct reply reply)
{
    if (!mover->subject->is_exchange && queue_path_falls_back(&mover->path, reply))
        return;
    if (reply.code != REPLY_NOT_FOUND)
        peer_fail(mover->target, "%.*s; the message of %s %s stays at the source: %s",
                  PRINT_BYTES(reply.text), PRINT_SUBJECT(mover), remedy_for(reply));
    else if (may_warn(mover))
        log_warning("%s %s: the target says %.*s; waiting for it", PRINT_SUBJECT(mover),
                    PRINT_BYTES(reply.text));
}

static void warn_of_refusal(struct mover *mover, const struct shovel_notice *notice)
{
    if (!may_warn(mover))
        return;
    if (notice->event == SHOVEL_NACKED)
        log_warning("%s %s: the target nacks, as a full queue does; trying again, one message at "
                    "a time",
                    PRINT_SUBJECT(mover));
    else if (mover->subject->is_exchange)
        log_warning("%s %s: nothing is bound for key '%.*s' at the target; waiting for a binding, "
                    "or use --drop-unroutable",
                    PRINT_SUBJECT(mover), PRINT_BYTES(notice->message->routing_key));
    else
        log_warning("%s %s: the target has no such queue; waiting for it", PRINT_SUBJECT(mover));
}

static void tell_of_following(struct mover *mover)
{
    if (mover->subject->is_exchange && !mover->has_told_of_following)
        log_info("following exchange %s through the source's queue %s, which fills until it is "
                 "deleted",
                 mover->subject->name, mover->own_name);
    mover->has_told_of_following = true;
}

static void tell_of_overtaking(struct mover *mover)
{
    if (!mover->has_told_of_overtaking)
        log_warning("%s %s: the target took a message after refusing an earlier one, so their "
                    "order has changed; --prefetch 1 rules that out",
                    PRINT_SUBJECT(mover));
    mover->has_told_of_overtaking = true;
}

static void tell_of_other_consumers(const struct mover *mover)
{
    struct shovel_status status = shovel_status(mover->shovel);
    if (status.state == SHOVEL_FINISHED && status.other_consumers)
        log_warning("queue %s has other consumers at the source, and what they hold is not moved",
                    queue_of(mover));
}

static void on_notice(void *context, const struct shovel_notice *notice)
{
    struct mover *mover = context;
    switch (notice->event) {
    case SHOVEL_TARGET_OPENED:
        mover->path.has_fanout = false;
        break;
    case SHOVEL_CONSUMING:
        tell_of_following(mover);
        break;
    case SHOVEL_SOURCE_REFUSED:
        on_source_refusal(mover, notice);
        break;
    case SHOVEL_TARGET_REFUSED:
        on_target_refusal(mover, notice->reply);
        break;
    case SHOVEL_NACKED:
    case SHOVEL_RETURNED:
        warn_of_refusal(mover, notice);
        break;
    case SHOVEL_TOO_LARGE:
        peer_fail(mover->target,
                  "it takes no frame as large as a message's properties, of %zu bytes; the message "
                  "of %s %s stays at the source: raise the target's frame_max, or remove it",
                  notice->message->properties.size, PRINT_SUBJECT(mover));
        break;
    case SHOVEL_OVERTAKEN:
        tell_of_overtaking(mover);
        break;
    case SHOVEL_ENDED:
        tell_of_other_consumers(mover);
        break;
    default:
        break;
    }
    if (mover->source->has_failed || mover->target->has_failed)
        mover_stop(mover);
}

struct mover *mover_create(const struct bridge_settings *settings, const struct subject *subject,
                           struct peer *source, struct peer *target)
{
    struct mover *mover = allocate(sizeof *mover);
    *mover = (struct mover){settings, subject, source, .target = target};
    snprintf(mover->own_name, sizeof mover->own_name, BRIDGE_PREFIX "%s", subject->name);
    mover->path =
        (struct queue_path){settings, target->client, subject->name, .fanout = mover->own_name};
    bool drops = subject->is_exchange && settings->drops_unroutable;
    /* The priority is the default one. Only a stream refuses it, which shows that it is one. */
    struct buffer arguments = {0};
    table_add_integer(&arguments, "x-priority", 'I', 0);
    struct shovel_settings shovel = {
        .source = source->client,
        .target = target->client,
        .queue = bytes_of_text(queue_of(mover)),
        .consumer_tag = BYTES("bridge"),
        .consumer_arguments = buffer_bytes(&arguments),
        .prefetch = settings->prefetch,
        .unroutable = drops ? SHOVEL_COUNT_UNROUTABLE : SHOVEL_RETRY_UNROUTABLE,
        .limit = settings->until_empty ? SHOVEL_UNTIL_EMPTY : SHOVEL_UNLIMITED,
        .counts_queue = true,
        .route = route,
        .notice = on_notice,
        .context = mover};
    if (subject->is_exchange)
        follow_exchange(&shovel.source_setup, mover);
    mover->shovel = shovel_create(&shovel);
    setup_free(&shovel.source_setup);
    buffer_free(&arguments);
    return mover;
}

struct shovel_status mover_status(const struct mover *mover)
{
    if (mover->shovel)
        return shovel_status(mover->shovel);
    static const enum shovel_state states[] = {[STREAM_COPY_STARTING] = SHOVEL_STARTING,
                                               [STREAM_COPY_RUNNING] = SHOVEL_RUNNING,
                                               [STREAM_COPY_FINISHED] = SHOVEL_FINISHED,
                                               [STREAM_COPY_STOPPED] = SHOVEL_STOPPED,
                                               [STREAM_COPY_FAILED] = SHOVEL_STOPPED};
    const struct stream_copy_status *copy = stream_copy_status(mover->copy);
    return (struct shovel_status){
        .state = states[copy->state],
        .moved = copy->moved,
        .remaining = UINT64_MAX,
        .in_flight = mover->is_stopping && copy->state <= STREAM_COPY_RUNNING,
        .ready = (uint32_t)lesser(greater(copy->end - copy->position, 0), UINT32_MAX),
        .has_consumed = copy->looks > 0};
}

void mover_stop(struct mover *mover)
{
    mover->is_stopping = true;
    if (mover->shovel)
        shovel_stop(mover->shovel);
    else
        stream_copy_stop(mover->copy);
}

void mover_clean_up(struct mover *mover)
{
    if (mover->shovel)
        queue_path_clean_up(&mover->path, shovel_target_channel(mover->shovel));
}

void mover_report(const struct mover *mover)
{
    struct shovel_status status = mover_status(mover);
    if (status.has_consumed)
        log_info("%s %s: moved %" PRIu64, PRINT_SUBJECT(mover), status.moved);
    if (status.unroutable)
        log_warning("%s %s: %" PRIu64 " of those had no route at the target, and were dropped",
                    PRINT_SUBJECT(mover), status.unroutable);
}

void mover_free(struct mover *mover)
{
    shovel_free(mover->shovel);
    stream_copy_free(mover->copy);
    free(mover);
}
