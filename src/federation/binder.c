#include "federation/binder.h"

enum { BATCH_MAX = 256, CHECK_MS = 15000, REPEAT_MS_PER_BINDING = 30 };

struct binder {
    struct client_channel *channel; /* NULL once it is closed */
    struct clock *clock;
    struct bytes source, destination;
    const struct binder_calls *calls;
    void *context;
    struct binding_set bindings;
    struct timer timer;
    int64_t repeated_at;
    bool awaits_answer;
    bool checks_source;
    bool has_caught_up;
};

static void send_change(void *context, const struct binding_change *change)
{
    struct binder *binder = context;
    amqp_bytes_t source = to_amqp(binder->source);
    amqp_bytes_t destination = to_amqp(binder->destination);
    amqp_bytes_t key = to_amqp(change->key);
    if (change->binds)
        client_send_with(
            binder->channel, AMQP_EXCHANGE_BIND_METHOD,
            &(amqp_exchange_bind_t){
                .destination = destination, .source = source, .routing_key = key, .nowait = true},
            change->arguments);
    else
        client_send_with(
            binder->channel, AMQP_EXCHANGE_UNBIND_METHOD,
            &(amqp_exchange_unbind_t){
                .destination = destination, .source = source, .routing_key = key, .nowait = true},
            change->arguments);
}

/* An exchange that is deleted and declared again has lost its bindings, and AMQP has no way to ask
 * for them. So they are all made again from time to time, the more seldom the more there are. */
static void repeat_if_due(struct binder *binder)
{
    int64_t pause =
        greater(CHECK_MS, (int64_t)map_count(&binder->bindings.all) * REPEAT_MS_PER_BINDING);
    if (!binder->has_caught_up || binder->clock->now < binder->repeated_at + pause)
        return;
    binder->repeated_at = binder->clock->now;
    binding_set_repeat(&binder->bindings);
}

/* A passive declare ends each batch. Its answer says that the batch has been taken, and with no
 * changes to send, that the exchange is still there. */
static void send_batch(struct timer *timer)
{
    struct binder *binder = CONTAINER_OF(timer, struct binder, timer);
    if (!binder->channel)
        return;
    repeat_if_due(binder);
    for (size_t i = 0; i < BATCH_MAX; i++)
        if (!binding_set_send(&binder->bindings, send_change, binder))
            break;
    binder->checks_source = !binder->checks_source;
    struct bytes checked = binder->checks_source ? binder->source : binder->destination;
    client_send(binder->channel, AMQP_EXCHANGE_DECLARE_METHOD,
                &(amqp_exchange_declare_t){.exchange = to_amqp(checked), .passive = true});
    binder->awaits_answer = true;
}

static bool on_method(void *context, uint32_t method, struct bytes fields)
{
    (void)fields;
    struct binder *binder = context;
    if (method != AMQP_EXCHANGE_DECLARE_OK_METHOD)
        return true;
    binder->awaits_answer = false;
    bool has_more = !list_is_empty(&binder->bindings.changed);
    timer_set(binder->clock, &binder->timer,
              clock_refresh(binder->clock) + (has_more ? 0 : CHECK_MS));
    if (!has_more && !binder->has_caught_up) {
        binder->has_caught_up = true;
        binder->calls->caught_up(binder->context);
    }
    return true;
}

static void on_closed(void *context, const struct reply *reply)
{
    struct binder *binder = context;
    binder->channel = NULL;
    if (reply)
        binder->calls->refused(binder->context, reply->text);
}

struct binder *binder_create(struct amqp_client *client, struct clock *clock, struct bytes source,
                             struct bytes destination, const struct binder_calls *calls,
                             void *context)
{
    static const struct client_channel_calls channel_calls = {.method = on_method,
                                                              .closed = on_closed};
    struct binder *binder = allocate(sizeof *binder);
    *binder = (struct binder){.channel = client_channel_open(client, &channel_calls, binder),
                              .clock = clock,
                              .source = source,
                              .destination = destination,
                              .calls = calls,
                              .context = context,
                              .repeated_at = clock->now,
                              .timer.fire = send_batch};
    if (!binder->channel) {
        free(binder);
        return NULL;
    }
    binding_set_init(&binder->bindings);
    timer_set(clock, &binder->timer, clock->now);
    return binder;
}

void binder_free(struct binder *binder)
{
    if (!binder)
        return;
    client_channel_close(binder->channel);
    timer_cancel(binder->clock, &binder->timer);
    binding_set_clear(&binder->bindings);
    free(binder);
}

void binder_count(struct binder *binder, struct bytes key, struct bytes arguments, int difference)
{
    binding_set_count(&binder->bindings, key, arguments, difference);
    if (!binder->awaits_answer && !list_is_empty(&binder->bindings.changed))
        timer_set_by(binder->clock, &binder->timer, binder->clock->now);
}
