#include "supervisor/shovels/atomic.h"

#include "amqp/connection.h"
#include "broker/transfer/tx.h"
#include "supervisor/local_transport.h"
#include "supervisor/shovels/tx_channel.h"

enum {
    MOST_BATCH = 2000,
    BATCH_BYTES = 1 << 20,
    LEAST_PAUSE_MS = 10,
    MOST_PAUSE_MS = 1000,
    RETRY_MS = 1000
};

struct atomic_shovel {
    struct shovel_settings settings;
    struct tx_channel source, target;
    bool is_consuming, is_target_ready;
    bool has_consumed, is_stopping, has_ended;

    struct ring held; /* struct client_message *, in the order of delivery */
    bool is_committing;
    size_t batch;       /* how many of the held that commit has */
    size_t batch_limit; /* small after a refusal, so that little is sent in vain */
    int64_t pause_ms;   /* 0 unless the target refuses the first of the held */
    struct event *work;
    uint64_t moved;
    uint64_t remaining; /* UINT64_MAX if there is no limit, or it is not known yet */
};

static struct client_message *held_at(const struct atomic_shovel *shovel, size_t index)
{
    return *RING_AT(&shovel->held, index, struct client_message *);
}

static void drop_held(struct atomic_shovel *shovel, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        client_release(shovel->settings.source, held_at(shovel, 0)->size);
        free(held_at(shovel, 0));
        RING_POP(&shovel->held, struct client_message *);
    }
}

static void notify(const struct atomic_shovel *shovel, enum shovel_event event,
                   const struct reply *reply)
{
    shovel->settings.notice(
        shovel->settings.context,
        &(struct shovel_notice){.event = event, .reply = reply ? *reply : (struct reply){0}});
}

static void work_after(struct atomic_shovel *shovel, int64_t delay_ms)
{
    evtimer_add(shovel->work, (&(struct timeval){delay_ms / 1000, delay_ms % 1000 * 1000}));
}

/* The broker's side of an end's channel, which is the last that its connection opened. NULL if the
 * broker has closed it, though the client may have yet to hear that. */
static struct session *session_of(const struct amqp_client *client)
{
    struct connection *connection = local_transport_connection(client_transport(client));
    if (!connection || connection->state != CONNECTION_OPEN ||
        list_is_empty(&connection->client.sessions))
        return NULL;
    struct session *last = CONTAINER_OF(connection->client.sessions.previous, struct session, link);
    return last->tx.enabled ? last : NULL;
}

static void forget_source(struct atomic_shovel *shovel)
{
    drop_held(shovel, shovel->held.count);
    shovel->batch = 0;
    shovel->is_consuming = false;
}

/* The source takes back what it has delivered. */
static void reopen_source(struct atomic_shovel *shovel, int64_t delay_ms)
{
    forget_source(shovel);
    tx_channel_reopen(&shovel->source, delay_ms);
}

static bool publish_held(struct atomic_shovel *shovel, const struct client_message *message)
{
    struct buffer space = {0};
    struct shovel_publish publish = {.exchange = message->exchange,
                                     .routing_key = message->routing_key,
                                     .properties = message->properties,
                                     .space = &space};
    shovel->settings.route(shovel->settings.context, message, &publish);
    amqp_basic_publish_t method = {.exchange = to_amqp(publish.exchange),
                                   .routing_key = to_amqp(publish.routing_key),
                                   .mandatory =
                                       shovel->settings.unroutable == SHOVEL_RETRY_UNROUTABLE};
    bool is_sent =
        client_publish(shovel->target.channel, &method, publish.properties, message->body);
    buffer_free(&space);
    return is_sent;
}

static size_t publish_batch(struct atomic_shovel *shovel)
{
    size_t count = 0;
    for (size_t size = 0;
         count < shovel->held.count && count < shovel->batch_limit && count < shovel->remaining;
         count++) {
        size += held_at(shovel, count)->size;
        if ((count && size > BATCH_BYTES) || !publish_held(shovel, held_at(shovel, count)))
            break;
    }
    return count;
}

static void pause_for(struct atomic_shovel *shovel, enum shovel_event refusal)
{
    shovel->pause_ms = lesser(greater(2 * shovel->pause_ms, LEAST_PAUSE_MS), MOST_PAUSE_MS);
    work_after(shovel, shovel->pause_ms);
    notify(shovel, refusal, NULL);
}

static void commit_batch(struct atomic_shovel *shovel)
{
    struct session *source = session_of(shovel->settings.source);
    struct session *target = session_of(shovel->settings.target);
    if (!shovel->is_target_ready || !shovel->held.count || !source || !target)
        return;
    shovel->batch = publish_batch(shovel);
    if (!shovel->batch) {
        pause_for(shovel, SHOVEL_TOO_LARGE);
        return;
    }
    tx_move(target, source, held_at(shovel, shovel->batch - 1)->delivery_tag);
    client_send(shovel->target.channel, AMQP_TX_COMMIT_METHOD, &(amqp_tx_commit_t){0});
    shovel->is_committing = true;
}

static void on_work(evutil_socket_t socket, short events, void *context)
{
    (void)socket;
    (void)events;
    struct atomic_shovel *shovel = context;
    if (shovel->is_committing || shovel->has_ended)
        return;
    shovel->has_ended = shovel->is_stopping || shovel->remaining == 0;
    if (shovel->has_ended)
        notify(shovel, SHOVEL_ENDED, NULL);
    else
        commit_batch(shovel);
}

/* Messages whose acks are still staged were in no commit, and can be tried again with no new
 * delivery, which a quorum queue would count. */
static void abandon_commit(struct atomic_shovel *shovel)
{
    struct session *source = session_of(shovel->settings.source);
    if (shovel->batch && !(source && tx_abandon_move(source, shovel->batch)))
        reopen_source(shovel, 0);
    shovel->is_committing = false;
    shovel->batch = 0;
    shovel->batch_limit = 1;
    work_after(shovel, 0);
}

static void conclude_commit(struct atomic_shovel *shovel)
{
    const struct session *target = session_of(shovel->settings.target);
    if (!target) {
        abandon_commit(shovel);
        return;
    }
    size_t moved = target->tx.move.count;
    bool is_whole = moved >= shovel->batch;
    shovel->moved += moved;
    if (shovel->remaining != UINT64_MAX)
        shovel->remaining -= moved;
    drop_held(shovel, is_whole ? shovel->batch : moved);
    shovel->batch_limit =
        (size_t)lesser(2 * (int64_t)(is_whole ? shovel->batch_limit : moved) + 1, MOST_BATCH);
    shovel->is_committing = false;
    shovel->batch = 0;
    if (!moved && !is_whole && !shovel->is_stopping) {
        pause_for(shovel, target->tx.move.is_unroutable ? SHOVEL_RETURNED : SHOVEL_NACKED);
        return;
    }
    shovel->pause_ms = 0;
    work_after(shovel, 0);
    notify(shovel, SHOVEL_SETTLED, NULL);
}

static bool on_target_method(struct tx_channel *end, uint32_t method, struct bytes fields)
{
    (void)fields;
    struct atomic_shovel *shovel = CONTAINER_OF(end, struct atomic_shovel, target);
    if (method == AMQP_TX_COMMIT_OK_METHOD) {
        conclude_commit(shovel);
    } else if (method == AMQP_TX_SELECT_OK_METHOD) {
        shovel->is_target_ready = true;
        tx_channel_want(&shovel->source);
        work_after(shovel, 0);
        notify(shovel, SHOVEL_TARGET_OPENED, NULL);
    }
    return true;
}

static void on_target_closed(struct tx_channel *end, const struct reply *reply)
{
    struct atomic_shovel *shovel = CONTAINER_OF(end, struct atomic_shovel, target);
    shovel->is_target_ready = false;
    if (shovel->is_committing)
        abandon_commit(shovel);
    if (reply)
        notify(shovel, SHOVEL_TARGET_REFUSED, reply);
}

/* The passive declare tells the length, and names the queue for the consume. */
static void on_source_opened(struct tx_channel *end, struct bytes queue)
{
    client_send(end->channel, AMQP_QUEUE_DECLARE_METHOD,
                &(amqp_queue_declare_t){.queue = to_amqp(queue), .passive = true});
}

static bool consume(struct atomic_shovel *shovel, struct bytes declare_ok)
{
    const struct shovel_settings *settings = &shovel->settings;
    struct declared_queue queue;
    if (!read_declared_queue(declare_ok, &queue))
        return false;
    if (settings->limit == SHOVEL_UNTIL_LENGTH && shovel->remaining == UINT64_MAX)
        shovel->remaining = queue.messages;
    work_after(shovel, 0);
    if (shovel->remaining == 0)
        return true;
    uint16_t prefetch =
        shovel->remaining < settings->prefetch ? (uint16_t)shovel->remaining : settings->prefetch;
    client_send(shovel->source.channel, AMQP_BASIC_QOS_METHOD,
                &(amqp_basic_qos_t){.prefetch_count = prefetch});
    client_send_with(shovel->source.channel, AMQP_BASIC_CONSUME_METHOD,
                     &(amqp_basic_consume_t){.queue = to_amqp(queue.name),
                                             .consumer_tag = to_amqp(settings->consumer_tag)},
                     settings->consumer_arguments);
    return true;
}

static bool on_source_method(struct tx_channel *end, uint32_t method, struct bytes fields)
{
    struct atomic_shovel *shovel = CONTAINER_OF(end, struct atomic_shovel, source);
    if (method == AMQP_QUEUE_DECLARE_OK_METHOD)
        return consume(shovel, fields);
    if (method == AMQP_BASIC_CONSUME_OK_METHOD) {
        shovel->is_consuming = shovel->has_consumed = true;
        notify(shovel, SHOVEL_CONSUMING, NULL);
    } else if (method == AMQP_BASIC_CANCEL_METHOD) {
        reopen_source(shovel, end->retry_ms);
        notify(shovel, SHOVEL_SOURCE_REFUSED,
               &(struct reply){REPLY_NOT_FOUND, BYTES("the broker cancelled the consumer")});
    }
    return true;
}

static void on_delivery(struct tx_channel *end, struct client_message *message)
{
    struct atomic_shovel *shovel = CONTAINER_OF(end, struct atomic_shovel, source);
    client_hold(end->client, message->size);
    *RING_PUSH(&shovel->held, struct client_message *) = message;
    if (shovel->held.count == 1)
        work_after(shovel, 0);
}

static void on_source_closed(struct tx_channel *end, const struct reply *reply)
{
    struct atomic_shovel *shovel = CONTAINER_OF(end, struct atomic_shovel, source);
    forget_source(shovel);
    if (reply)
        notify(shovel, SHOVEL_SOURCE_REFUSED, reply);
}

struct atomic_shovel *atomic_shovel_create(const struct shovel_settings *settings)
{
    static const struct tx_channel_calls source_calls = {on_source_opened, on_source_method,
                                                         on_delivery, on_source_closed};
    static const struct tx_channel_calls target_calls = {.method = on_target_method,
                                                         .closed = on_target_closed};
    int64_t retry_ms = settings->retry_ms ? settings->retry_ms : RETRY_MS;
    struct atomic_shovel *shovel = allocate(sizeof *shovel);
    *shovel = (struct atomic_shovel){
        .settings = *settings,
        .source = {.calls = &source_calls,
                   .client = settings->source,
                   .setup = &shovel->settings.source_setup,
                   .retry_ms = retry_ms},
        .target = {.calls = &target_calls,
                   .client = settings->target,
                   .setup = &shovel->settings.target_setup,
                   .retry_ms = retry_ms},
        .batch_limit = MOST_BATCH,
        .work = evtimer_new(client_base(settings->source), on_work, shovel),
        .remaining = settings->limit == SHOVEL_UNTIL_COUNT ? settings->count : UINT64_MAX};
    tx_channel_init(&shovel->source);
    tx_channel_init(&shovel->target);
    tx_channel_want(&shovel->target);
    return shovel;
}

void atomic_shovel_free(struct atomic_shovel *shovel)
{
    if (!shovel)
        return;
    drop_held(shovel, shovel->held.count);
    ring_free(&shovel->held);
    tx_channel_free(&shovel->source);
    tx_channel_free(&shovel->target);
    event_free(shovel->work);
    free(shovel);
}

void atomic_shovel_stop(struct atomic_shovel *shovel)
{
    shovel->is_stopping = true;
    work_after(shovel, 0);
}

static enum shovel_state state_of(const struct atomic_shovel *shovel)
{
    if (shovel->has_ended)
        return shovel->remaining ? SHOVEL_STOPPED : SHOVEL_FINISHED;
    if (!shovel->is_consuming || !shovel->is_target_ready)
        return SHOVEL_STARTING;
    bool is_refused = shovel->pause_ms && shovel->held.count;
    return is_refused || client_status(shovel->settings.target)->is_blocked ? SHOVEL_BLOCKED
                                                                            : SHOVEL_RUNNING;
}

struct shovel_status atomic_shovel_status(const struct atomic_shovel *shovel)
{
    return (struct shovel_status){.state = state_of(shovel),
                                  .moved = shovel->moved,
                                  .remaining = shovel->remaining,
                                  .held = shovel->held.count,
                                  .in_flight = shovel->batch,
                                  .has_consumed = shovel->has_consumed};
}
