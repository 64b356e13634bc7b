#include "shovel/source.h"

enum { COUNT_MS = 1000, IDLE_COUNT_MS = 50 };

static bool acks(const struct shovel *shovel)
{
    return shovel->settings.ack_mode != SHOVEL_NO_ACK;
}

static bool has_taken_count(const struct shovel *shovel)
{
    return shovel_has_count(shovel) && shovel->source.knows_count &&
           shovel->settled + shovel->transfers.count >= shovel->settings.count;
}

bool source_is_finished(const struct shovel *shovel)
{
    return !shovel->transfers.count && (shovel->source.is_empty || has_taken_count(shovel));
}

/* A message beyond the count stays unacked, and goes back when the channel closes. */
static void on_message(void *context, struct client_message *message)
{
    struct shovel *shovel = context;
    struct source_end *source = &shovel->source;
    source->is_getting = false;
    if (message->method == AMQP_BASIC_RETURN_METHOD || has_taken_count(shovel)) {
        free(message);
        return;
    }
    shovel_add_transfer(shovel, message);
    if (source->is_empty && !shovel->is_stopping)
        shovel->phase = PHASE_MOVING;
    source->was_idle_at_count = source->is_empty = false;
    shovel_wake(shovel);
}

static bool on_count(struct shovel *shovel, struct bytes fields)
{
    struct source_end *source = &shovel->source;
    struct declared_queue queue;
    if (!read_declared_queue(fields, &queue))
        return false;
    source->is_counting = false;
    shovel->status.ready = queue.messages;
    bool has_own = source->consumer == CONSUMER_RUNNING || source->consumer == CONSUMER_CANCELLING;
    shovel->status.other_consumers = queue.consumers - (has_own && queue.consumers);
    shovel->status.counts++;
    if (!source->knows_count)
        shovel->settings.count = queue.messages;
    source->knows_count = true;
    if (shovel->settings.limit == SHOVEL_UNTIL_EMPTY && source->was_idle_at_count) {
        source->seems_empty = !queue.messages;
        source->is_empty = !queue.messages && source->consumer == CONSUMER_NONE;
    }
    return true;
}

/* The count that was under way says nothing of the time after the consumer. */
static void end_consumer(struct source_end *source)
{
    source->consumer = CONSUMER_NONE;
    source->was_idle_at_count = false;
    source->count_at = 0;
}

static bool on_method(void *context, uint32_t method, struct bytes fields)
{
    struct shovel *shovel = context;
    struct source_end *source = &shovel->source;
    shovel_wake(shovel);
    if (method == AMQP_QUEUE_DECLARE_OK_METHOD)
        return on_count(shovel, fields);
    if (method == AMQP_BASIC_GET_EMPTY_METHOD) {
        source->is_getting = false;
        shovel->status.ready = 0;
    } else if (method == AMQP_BASIC_QOS_OK_METHOD) {
        source->end.awaited_qos -= source->end.awaited_qos > 0;
    } else if (method == AMQP_BASIC_CONSUME_OK_METHOD) {
        source->consumer = CONSUMER_RUNNING;
        shovel->status.has_consumed = true;
        shovel_notify(shovel, (struct shovel_notice){.event = SHOVEL_CONSUMING});
    } else if (method == AMQP_BASIC_CANCEL_OK_METHOD ||
               (method == AMQP_BASIC_CANCEL_METHOD && source->consumer == CONSUMER_RUNNING)) {
        end_consumer(source);
    }
    return true;
}

static void ack_done(struct shovel *shovel)
{
    uint64_t tag = 0;
    while (shovel->transfers.count && shovel_transfer(shovel, 0)->state == TRANSFER_DONE) {
        const struct client_message *message = shovel_transfer(shovel, 0)->message;
        tag = message->delivery_tag;
        shovel->settled++;
        shovel_notify(shovel, (struct shovel_notice){SHOVEL_SETTLED, .message = message});
        shovel_free_first(shovel);
    }
    if (tag && acks(shovel))
        client_send(shovel->source.end.channel, AMQP_BASIC_ACK_METHOD,
                    &(amqp_basic_ack_t){tag, .multiple = true});
}

/* RabbitMQ drops a connection that is not read. Were that to go on, a quorum queue would discard
 * the messages at its delivery limit. */
static void ask_for_less(struct shovel *shovel)
{
    if (shovel->transfers.count)
        shovel->source.prefetch =
            (uint16_t)lesser((int64_t)(shovel->transfers.count + 1) / 2, UINT16_MAX);
}

/* The source will deliver again what was not acked, so that is forgotten. */
static void on_closed(void *context, const struct reply *reply)
{
    struct shovel *shovel = context;
    struct source_end *source = &shovel->source;
    if (!reply && client_status(source->end.client)->was_full)
        ask_for_less(shovel);
    while (acks(shovel) && shovel->transfers.count)
        shovel_free_first(shovel);
    end_consumer(source);
    source->is_counting = source->is_getting = source->seems_empty = false;
    end_note_close(&source->end, reply, SHOVEL_SOURCE_REFUSED);
}

static void on_set_up(void *context, const struct setup_result *result)
{
    static const struct client_channel_calls calls = {on_method, on_message, on_closed};
    struct shovel *shovel = ((struct end *)context)->shovel;
    struct source_end *source = &shovel->source;
    if (!end_open(&source->end, result, &calls, SHOVEL_SOURCE_REFUSED))
        return;
    bytes_free(source->queue);
    source->queue =
        bytes_copy(shovel->settings.queue.size ? shovel->settings.queue : result->queue);
    shovel_notify(shovel, (struct shovel_notice){.event = SHOVEL_SOURCE_OPENED});
}

static uint16_t choose_prefetch(const struct shovel *shovel)
{
    uint64_t prefetch = shovel->source.prefetch;
    uint64_t left = shovel->settings.count - shovel->settled;
    bool needs_fewer = shovel_has_count(shovel) && left < (prefetch ? prefetch : UINT16_MAX);
    return (uint16_t)(needs_fewer ? left : prefetch);
}

static void consume(struct shovel *shovel)
{
    const struct shovel_settings *settings = &shovel->settings;
    struct source_end *source = &shovel->source;
    end_send_qos(&source->end, choose_prefetch(shovel));
    client_send_with(source->end.channel, AMQP_BASIC_CONSUME_METHOD,
                     &(amqp_basic_consume_t){.queue = to_amqp(source->queue),
                                             .consumer_tag = to_amqp(settings->consumer_tag),
                                             .no_ack = !acks(shovel)},
                     settings->consumer_arguments);
    source->consumer = CONSUMER_STARTING;
}

static void get_next(struct shovel *shovel)
{
    struct source_end *source = &shovel->source;
    if (source->is_getting || !shovel->status.ready ||
        (source->prefetch && shovel->transfers.count >= source->prefetch))
        return;
    source->is_getting = true;
    client_send(source->end.channel, AMQP_BASIC_GET_METHOD,
                &(amqp_basic_get_t){.queue = to_amqp(source->queue), .no_ack = !acks(shovel)});
}

static void steer_consumer(struct shovel *shovel)
{
    struct source_end *source = &shovel->source;
    bool is_wanted = source->knows_count && !source->is_paused && !source->seems_empty &&
                     !shovel->is_stopping && !has_taken_count(shovel);
    if (is_wanted && shovel->settings.gets) {
        get_next(shovel);
    } else if (is_wanted && source->consumer == CONSUMER_NONE) {
        consume(shovel);
    } else if (!is_wanted && source->consumer == CONSUMER_RUNNING) {
        client_send(source->end.channel, AMQP_BASIC_CANCEL_METHOD,
                    &(amqp_basic_cancel_t){.consumer_tag = to_amqp(shovel->settings.consumer_tag)});
        source->consumer = CONSUMER_CANCELLING;
    }
}

static void count_when_due(struct shovel *shovel)
{
    struct source_end *source = &shovel->source;
    bool seeks_empty = shovel->settings.limit == SHOVEL_UNTIL_EMPTY;
    bool is_steady = source->consumer == CONSUMER_RUNNING || source->consumer == CONSUMER_NONE;
    bool is_idle = !shovel->transfers.count;
    if (source->is_counting || source->is_empty || !is_steady || shovel->is_stopping ||
        !(seeks_empty || shovel->settings.counts_queue || !source->knows_count))
        return;
    int64_t pause = is_idle && seeks_empty && !source->is_paused ? IDLE_COUNT_MS : COUNT_MS;
    if (!shovel_has_reached(shovel, source->count_at + pause))
        return;
    source->is_counting = true;
    source->was_idle_at_count = is_idle;
    source->count_at = alarm_now();
    client_send(source->end.channel, AMQP_QUEUE_DECLARE_METHOD,
                &(amqp_queue_declare_t){.queue = to_amqp(source->queue), .passive = true});
}

/* A cancel goes before the acks, which would make room for messages that are not wanted. */
void source_take_turn(struct shovel *shovel)
{
    struct end *end = &shovel->source.end;
    if (shovel->target.publishing.is_ready && !shovel->is_stopping && !source_is_finished(shovel))
        end_set_up(end, &shovel->settings.source_setup, on_set_up);
    bool may_ask = end->channel && !client_is_congested(end->client);
    if (may_ask)
        steer_consumer(shovel);
    ack_done(shovel);
    if (may_ask && shovel->settings.gets)
        steer_consumer(shovel); /* the acks may have made room */
    if (may_ask)
        count_when_due(shovel);
}
