#include "bridge/mover.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/alarm.h"
#include "codec/properties.h"

enum { MOST_DEPTH = 500, WARNING_PAUSE_MS = 10000, PROBE_STEP = 1 };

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

/* The priority is the default one, and only a stream refuses it. A stream would never be found
 * empty, and each run would leave out or repeat what it holds. */
static void add_consumer_arguments(void *context, struct buffer *table)
{
    (void)context;
    table_add_integer(table, "x-priority", 'I', 0);
}

/* The default exchange would also route by these, and so copy the message to other queues. */
static bool names_more_keys(const struct properties *properties)
{
    struct bytes headers = properties_get(properties, PROPERTY_HEADERS);
    struct field field;
    return memmem(headers.data, headers.size, "CC", 2) &&
           (table_check(headers, MOST_DEPTH) != TABLE_VALID || table_find(headers, "CC", &field) ||
            table_find(headers, "BCC", &field));
}

/* The mover's own fanout exchange leads to the queue alone, whatever a message's keys. */
static void declare_fanout(struct mover *mover)
{
    struct client_channel *channel = shovel_target_channel(mover->shovel);
    amqp_bytes_t fanout = amqp_cstring_bytes(mover->own_name);
    client_send(channel, AMQP_EXCHANGE_DECLARE_METHOD,
                &(amqp_exchange_declare_t){.exchange = fanout,
                                           .type = amqp_cstring_bytes("fanout"),
                                           .auto_delete = true,
                                           .nowait = true});
    client_send(channel, AMQP_QUEUE_BIND_METHOD,
                &(amqp_queue_bind_t){.queue = amqp_cstring_bytes(mover->subject->name),
                                     .exchange = fanout,
                                     .nowait = true});
    mover->has_fanout = true;
}

static void address(struct mover *mover, const struct properties *properties,
                    struct shovel_publish *publish)
{
    if (mover->subject->is_exchange) {
        publish->exchange = bytes_of_text(mover->subject->name);
    } else if (mover->settings->keeps_keys || names_more_keys(properties)) {
        if (!mover->has_fanout)
            declare_fanout(mover);
        publish->exchange = bytes_of_text(mover->own_name);
    } else {
        publish->exchange = NO_BYTES;
        publish->routing_key = bytes_of_text(mover->subject->name);
    }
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
    address(mover, &properties, publish);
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

static void on_source_refusal(struct mover *mover, const struct shovel_notice *notice)
{
    struct bytes text = notice->reply.text;
    struct bytes of_stream = BYTES("'x-priority'");
    if (notice->is_of_setup && notice->step == PROBE_STEP && !mover->subject->key_count)
        fail_at_probe(mover, notice->reply);
    else if (memmem(text.data, text.size, of_stream.data, of_stream.size))
        peer_fail(mover->source, "queue %s is a stream, which the bridge cannot move",
                  queue_of(mover));
    else if (!shovel_status(mover->shovel).has_consumed)
        peer_fail(mover->source, "%.*s; check --%s %s and the user's permissions",
                  PRINT_BYTES(text), PRINT_SUBJECT(mover));
    else if (may_warn(mover))
        log_warning("%s %s: the source says %.*s; trying again", PRINT_SUBJECT(mover),
                    PRINT_BYTES(text));
}

static void on_target_refusal(struct mover *mover, struct reply reply)
{
    bool is_user_id = bytes_start_with(reply.text, BYTES("PRECONDITION_FAILED - user_id"));
    if (reply.code != REPLY_NOT_FOUND)
        peer_fail(mover->target, "%.*s; the message of %s %s stays at the source: %s",
                  PRINT_BYTES(reply.text), PRINT_SUBJECT(mover),
                  is_user_id ? "give the target's user the tag impersonator, or use --drop-user-id"
                             : "let the target accept it, and run the bridge again");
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
    if (status.state == SHOVEL_FINISHED && status.consumers)
        log_warning("queue %s has other consumers at the source, and what they hold is not moved",
                    queue_of(mover));
}

static void on_notice(void *context, const struct shovel_notice *notice)
{
    struct mover *mover = context;
    switch (notice->event) {
    case SHOVEL_TARGET_OPENED:
        mover->has_fanout = false;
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
        shovel_stop(mover->shovel);
}

struct mover *mover_create(const struct bridge_settings *settings, const struct subject *subject,
                           struct peer *source, struct peer *target)
{
    struct mover *mover = allocate(sizeof *mover);
    *mover = (struct mover){settings, subject, source, .target = target};
    snprintf(mover->own_name, sizeof mover->own_name, BRIDGE_PREFIX "%s", subject->name);
    bool drops = subject->is_exchange && settings->drops_unroutable;
    struct shovel_settings shovel = {
        .source = source->client,
        .target = target->client,
        .queue = bytes_of_text(queue_of(mover)),
        .consumer_tag = BYTES("bridge"),
        .prefetch = settings->prefetch,
        .unroutable = drops ? SHOVEL_COUNT_UNROUTABLE : SHOVEL_RETRY_UNROUTABLE,
        .limit = settings->until_empty ? SHOVEL_UNTIL_EMPTY : SHOVEL_UNLIMITED,
        .counts_queue = true,
        .route = route,
        .add_consumer_arguments = add_consumer_arguments,
        .notice = on_notice,
        .context = mover};
    if (subject->is_exchange)
        follow_exchange(&shovel.source_setup, mover);
    mover->shovel = shovel_create(&shovel);
    setup_free(&shovel.source_setup);
    return mover;
}

void mover_clean_up(struct mover *mover)
{
    struct client_channel *channel = shovel_target_channel(mover->shovel);
    if (channel && mover->has_fanout)
        client_send(channel, AMQP_EXCHANGE_DELETE_METHOD,
                    &(amqp_exchange_delete_t){.exchange = amqp_cstring_bytes(mover->own_name),
                                              .nowait = true});
    mover->has_fanout = false;
}

void mover_report(const struct mover *mover)
{
    struct shovel_status status = shovel_status(mover->shovel);
    if (status.has_consumed)
        log_info("%s %s: moved %" PRIu64, PRINT_SUBJECT(mover), status.moved);
    if (status.unroutable)
        log_warning("%s %s: %" PRIu64 " of those had no route at the target, and were dropped",
                    PRINT_SUBJECT(mover), status.unroutable);
}

void mover_free(struct mover *mover)
{
    shovel_free(mover->shovel);
    free(mover);
}
