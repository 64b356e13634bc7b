#include "bridge/source.h"

#include "amqp/method.h"

#define CONSUMER_TAG "bridge"
enum { COUNT_MS = 1000, IDLE_COUNT_MS = 50 };

static amqp_bytes_t queue_of(const struct passage *passage)
{
    return amqp_cstring_bytes(passage->subject->is_exchange ? passage->own_name
                                                            : passage->subject->name);
}

static void ask(struct passage *passage, uint32_t method, const void *fields)
{
    peer_send(passage->source.peer, passage->channel, method, fields);
}

static void consume(struct passage *passage)
{
    ask(passage, AMQP_BASIC_CONSUME_METHOD,
        &(amqp_basic_consume_t){.queue = queue_of(passage),
                                .consumer_tag = amqp_cstring_bytes(CONSUMER_TAG)});
    passage->source.step = SOURCE_PREPARING;
}

static void bind_key(struct passage *passage, const char *key)
{
    ask(passage, AMQP_QUEUE_BIND_METHOD,
        &(amqp_queue_bind_t){.queue = queue_of(passage),
                             .exchange = amqp_cstring_bytes(passage->subject->name),
                             .routing_key = amqp_cstring_bytes(key)});
}

static void follow_exchange(struct passage *passage)
{
    ask(passage, AMQP_QUEUE_DECLARE_METHOD,
        &(amqp_queue_declare_t){.queue = queue_of(passage), .durable = true, .nowait = true});
    for (size_t i = 0; i < passage->subject->key_count; i++)
        bind_key(passage, passage->subject->keys[i]);
    if (!passage->subject->key_count)
        bind_key(passage, "#");
    consume(passage);
}

/* No binding takes all of a direct exchange's messages, and the bridge must not seem to. AMQP tells
 * an exchange's type only by refusing to declare it as another, which costs a channel. */
static void probe_type(struct passage *passage)
{
    struct peer *peer = passage->source.peer;
    peer_send(peer, passage->channel + 1, AMQP_CHANNEL_OPEN_METHOD, &(amqp_channel_open_t){0});
    peer_send(peer, passage->channel + 1, AMQP_EXCHANGE_DECLARE_METHOD,
              &(amqp_exchange_declare_t){.exchange = amqp_cstring_bytes(passage->subject->name),
                                         .type = amqp_cstring_bytes("direct"),
                                         .durable = true});
}

static bool on_probe(struct passage *passage, uint32_t method, struct bytes fields)
{
    struct peer *peer = passage->source.peer;
    struct reply reply = {.text = NO_BYTES};
    if (method == AMQP_CHANNEL_OPEN_OK_METHOD)
        return true;
    if (method == AMQP_CHANNEL_CLOSE_METHOD) {
        if (!take_reply(&fields, &reply))
            return false;
        peer_send(peer, passage->channel + 1, AMQP_CHANNEL_CLOSE_OK_METHOD,
                  &(amqp_channel_close_ok_t){0});
    }
    if (bytes_start_with(reply.text, BYTES("PRECONDITION_FAILED - inequivalent arg 'type'")))
        follow_exchange(passage);
    else if (reply.code && reply.code != REPLY_PRECONDITION_FAILED)
        peer_fail(peer, "cannot learn the type of %s %s: %.*s; give --binding-key after it",
                  PRINT_SUBJECT(passage), PRINT_BYTES(reply.text));
    else
        peer_fail(peer, "%s %s is direct; give --binding-key after it for each routing key",
                  PRINT_SUBJECT(passage));
    return true;
}

static void open_channel(struct passage *passage)
{
    passage->source.step = SOURCE_PREPARING;
    ask(passage, AMQP_CHANNEL_OPEN_METHOD, &(amqp_channel_open_t){0});
    ask(passage, AMQP_BASIC_QOS_METHOD,
        &(amqp_basic_qos_t){.prefetch_count = passage->source.prefetch});
    if (passage->subject->is_exchange)
        ask(passage, AMQP_EXCHANGE_DECLARE_METHOD,
            &(amqp_exchange_declare_t){.exchange = amqp_cstring_bytes(passage->subject->name),
                                       .passive = true});
    else
        consume(passage);
}

static void on_consuming(struct passage *passage)
{
    if (!passage->source.has_consumed && passage->subject->is_exchange)
        log_info("following exchange %s through the source's queue %s, which fills until it is "
                 "deleted",
                 passage->subject->name, passage->own_name);
    passage->source.step = SOURCE_CONSUMING;
    passage->source.has_consumed = true;
}

static bool on_deliver(struct source_end *source, struct bytes fields)
{
    struct bytes consumer, tag_and_flag;
    if (!take_short_string(&fields, &consumer) || !take_bytes(&fields, 9, &tag_and_flag) ||
        !parcel_begin(&source->arriving, fields))
        return false;
    source->arriving.source_tag = read_u64(tag_and_flag.data);
    source->was_idle_at_count = false;
    if (source->step == SOURCE_EMPTIED)
        source->step = SOURCE_CANCELLED;
    return true;
}

static bool on_content(struct passage *passage, struct frame frame)
{
    struct parcel *arriving = &passage->source.arriving;
    enum assembly assembly = parcel_continue(arriving, frame);
    if (assembly == ASSEMBLY_WHOLE) {
        passage->held_bytes += arriving->content.size;
        *RING_PUSH(&passage->parcels, struct parcel) = *arriving;
        *arriving = (struct parcel){0};
    }
    return assembly != ASSEMBLY_BROKEN;
}

/* A count leaves out what is on its way to a consumer, so only one taken after the cancel is
 * believed. */
static bool on_count(struct passage *passage, struct bytes fields)
{
    struct source_end *source = &passage->source;
    struct bytes name;
    if (!take_short_string(&fields, &name) || fields.size != 8)
        return false;
    source->is_counting = false;
    source->ready = read_u32(fields.data);
    if (!passage->settings->until_empty || !source->was_idle_at_count)
        return true;
    if (source->step == SOURCE_CONSUMING && !source->ready) {
        ask(passage, AMQP_BASIC_CANCEL_METHOD,
            &(amqp_basic_cancel_t){.consumer_tag = amqp_cstring_bytes(CONSUMER_TAG)});
        source->step = SOURCE_CANCELLING;
    } else if (source->step == SOURCE_CANCELLED && source->ready) {
        consume(passage);
    } else if (source->step == SOURCE_CANCELLED) {
        source->step = SOURCE_EMPTIED;
        if (read_u32(fields.data + 4))
            log_warning("queue %.*s has other consumers at the source, and what they hold is not "
                        "moved",
                        PRINT_BYTES(name));
    }
    return true;
}

/* The connection stays, or the other passages' messages would each count a failed delivery. */
static bool on_close(struct passage *passage, struct bytes fields)
{
    struct peer *peer = passage->source.peer;
    struct reply reply;
    if (!take_reply(&fields, &reply))
        return false;
    ask(passage, AMQP_CHANNEL_CLOSE_OK_METHOD, &(amqp_channel_close_ok_t){0});
    source_forget(passage);
    passage->source.reopen_at = peer->now + RETRY_MS;
    if (!passage->source.has_consumed)
        peer_fail(peer, "%.*s; check --%s %s and the user's permissions", PRINT_BYTES(reply.text),
                  PRINT_SUBJECT(passage));
    else if (passage_may_warn(passage))
        log_warning("%s %s: the source says %.*s; trying again", PRINT_SUBJECT(passage),
                    PRINT_BYTES(reply.text));
    return true;
}

bool source_handle(struct passage *passage, struct frame frame)
{
    uint32_t method = frame_method_id(frame);
    if (!method)
        return on_content(passage, frame);
    struct bytes fields = method_fields(frame);
    if (frame.channel != passage->channel)
        return on_probe(passage, method, fields);
    switch (method) {
    case AMQP_BASIC_DELIVER_METHOD:
        return on_deliver(&passage->source, fields);
    case AMQP_QUEUE_DECLARE_OK_METHOD:
        return on_count(passage, fields);
    case AMQP_CHANNEL_CLOSE_METHOD:
        return on_close(passage, fields);
    case AMQP_EXCHANGE_DECLARE_OK_METHOD:
        (passage->subject->key_count ? follow_exchange : probe_type)(passage);
        return true;
    case AMQP_BASIC_CONSUME_OK_METHOD:
        on_consuming(passage);
        return true;
    case AMQP_BASIC_CANCEL_OK_METHOD:
        passage->source.step = SOURCE_CANCELLED;
        passage->source.count_at = 0;
        return true;
    case AMQP_BASIC_CANCEL_METHOD:
        if (passage->source.step == SOURCE_CONSUMING)
            consume(passage);
        return true;
    default:
        return method == AMQP_CHANNEL_OPEN_OK_METHOD || method == AMQP_BASIC_QOS_OK_METHOD ||
               method == AMQP_QUEUE_BIND_OK_METHOD;
    }
}

void source_forget(struct passage *passage)
{
    struct source_end *source = &passage->source;
    while (passage->parcels.count)
        passage_free_first(passage);
    parcel_free(&source->arriving);
    source->step = SOURCE_CLOSED;
    source->is_counting = false;
}

static void ack_confirmed(struct passage *passage)
{
    uint64_t tag = 0;
    while (passage->parcels.count && passage_parcel(passage, 0)->state == PARCEL_CONFIRMED) {
        tag = passage_parcel(passage, 0)->source_tag;
        passage_free_first(passage);
    }
    if (tag)
        ask(passage, AMQP_BASIC_ACK_METHOD, &(amqp_basic_ack_t){tag, .multiple = true});
}

static void count_when_due(struct passage *passage)
{
    struct source_end *source = &passage->source;
    bool is_idle = !passage->parcels.count && !source->arriving.is_begun;
    int64_t pause = is_idle && passage->settings->until_empty ? IDLE_COUNT_MS : COUNT_MS;
    if (source->is_counting || source->peer->now - source->count_at < pause)
        return;
    source->is_counting = true;
    source->was_idle_at_count = is_idle;
    source->count_at = source->peer->now;
    ask(passage, AMQP_QUEUE_DECLARE_METHOD,
        &(amqp_queue_declare_t){.queue = queue_of(passage), .passive = true});
}

void source_advance(struct passage *passage, bool is_stopping)
{
    struct source_end *source = &passage->source;
    if (source->peer->state != PEER_OPEN) {
        source_forget(passage);
        return;
    }
    ack_confirmed(passage);
    if (is_stopping)
        return;
    /* Taking messages that cannot be passed on would only raise their delivery counts. */
    if (source->step == SOURCE_CLOSED && passage->target.is_open &&
        source->peer->now >= source->reopen_at)
        open_channel(passage);
    else if (source->step == SOURCE_CONSUMING || source->step == SOURCE_CANCELLED)
        count_when_due(passage);
}
