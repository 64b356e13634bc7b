#include "shovel/shovel.h"

#include "shovel/source.h"
#include "shovel/target.h"

enum { DEFAULT_RETRY_MS = 1000 };

static void on_client(struct client_watcher *watcher, enum client_event event)
{
    (void)event;
    shovel_wake(CONTAINER_OF(watcher, struct end, watcher)->shovel);
}

static void end_init(struct end *end, struct shovel *shovel, struct amqp_client *client)
{
    *end = (struct end){shovel, client, .watcher.notice = on_client};
    client_watch(client, &end->watcher);
}

static void end_free(struct end *end)
{
    setup_abandon(end->setup);
    client_channel_close(end->channel);
    client_unwatch(end->client, &end->watcher);
}

static void destroy(struct shovel *shovel)
{
    while (shovel->transfers.count)
        shovel_free_first(shovel);
    ring_free(&shovel->transfers);
    end_free(&shovel->source.end);
    end_free(&shovel->target.end);
    alarm_free(&shovel->alarm);
    bytes_free(shovel->source.queue);
    buffer_free(&shovel->target.space);
    setup_free(&shovel->settings.source_setup);
    setup_free(&shovel->settings.target_setup);
    bytes_free(shovel->settings.queue);
    bytes_free(shovel->settings.consumer_tag);
    bytes_free(shovel->settings.consumer_arguments);
    free(shovel);
}

static bool has_nothing_to_wait_for(const struct shovel *shovel)
{
    if (!shovel->is_stopping)
        return source_is_finished(shovel);
    if (shovel->settings.ack_mode != SHOVEL_NO_ACK)
        return !shovel->status.in_flight;
    return shovel->source.consumer == CONSUMER_NONE &&
           (!shovel->transfers.count || !shovel->target.end.channel);
}

/* It ends only when the brokers have read its last acks and publishes. */
static void end_when_due(struct shovel *shovel)
{
    struct end *source = &shovel->source.end, *target = &shovel->target.end;
    if (shovel->phase == PHASE_MOVING && has_nothing_to_wait_for(shovel)) {
        shovel->phase = PHASE_FLUSHING;
        end_send_qos(source, shovel->source.prefetch);
        if (shovel->settings.ack_mode != SHOVEL_ON_CONFIRM)
            end_send_qos(target, 0);
    }
    if (shovel->phase == PHASE_FLUSHING && !source->awaited_qos && !target->awaited_qos) {
        shovel->phase = PHASE_ENDED;
        shovel_notify(shovel, (struct shovel_notice){.event = SHOVEL_ENDED});
    }
}

/* What a stopping shovel has not sent never will be, and must not keep the source from being read.
 */
static void drop_unsent(struct shovel *shovel)
{
    struct ring *transfers = &shovel->transfers;
    if (!shovel->is_stopping || shovel->phase == PHASE_MOVING)
        return;
    while (transfers->count)
        shovel_free_first(shovel);
}

static void take_turn(void *context)
{
    struct shovel *shovel = context;
    target_take_turn(shovel);
    source_take_turn(shovel);
    end_when_due(shovel);
    drop_unsent(shovel);
    if (shovel->is_freed)
        destroy(shovel);
}

struct shovel *shovel_create(const struct shovel_settings *settings)
{
    struct shovel *shovel = allocate(sizeof *shovel);
    *shovel = (struct shovel){.settings = *settings,
                              .source = {.prefetch = settings->prefetch,
                                         .is_paused = settings->starts_paused,
                                         .knows_count = settings->limit != SHOVEL_UNTIL_LENGTH}};
    struct shovel_settings *own = &shovel->settings;
    own->source_setup = setup_copy(&settings->source_setup);
    own->target_setup = setup_copy(&settings->target_setup);
    own->queue = bytes_copy(settings->queue);
    own->consumer_tag = bytes_copy(own->consumer_tag.size ? own->consumer_tag : BYTES("shovel"));
    own->consumer_arguments = bytes_copy(settings->consumer_arguments);
    if (!own->retry_ms)
        own->retry_ms = DEFAULT_RETRY_MS;
    if (own->ack_mode == SHOVEL_NO_ACK && shovel_has_count(shovel))
        own->ack_mode = SHOVEL_ON_PUBLISH;
    end_init(&shovel->source.end, shovel, settings->source);
    end_init(&shovel->target.end, shovel, settings->target);
    alarm_init(&shovel->alarm, client_base(settings->source), take_turn, shovel);
    shovel_wake(shovel);
    return shovel;
}

void shovel_free(struct shovel *shovel)
{
    if (!shovel)
        return;
    if (!shovel->is_in_hook) {
        destroy(shovel);
        return;
    }
    shovel->is_freed = true;
    shovel->settings.route = NULL;
    shovel->settings.notice = NULL;
    shovel_stop(shovel);
}

void shovel_stop(struct shovel *shovel)
{
    if (!shovel->is_stopping && shovel->phase == PHASE_ENDED)
        shovel->phase = PHASE_FLUSHING;
    shovel->is_stopping = true;
    shovel_wake(shovel);
}

void shovel_set_paused(struct shovel *shovel, bool is_paused)
{
    shovel->source.is_paused = is_paused;
    shovel_wake(shovel);
}

static enum shovel_state find_state(const struct shovel *shovel)
{
    const struct target_end *target = &shovel->target;
    if (shovel->phase == PHASE_ENDED)
        return shovel->is_stopping ? SHOVEL_STOPPED : SHOVEL_FINISHED;
    if (!target->publishing.is_ready || !shovel->source.end.channel)
        return SHOVEL_STARTING;
    if (client_status(target->end.client)->is_blocked ||
        (target->is_held_up && shovel->transfers.count))
        return SHOVEL_BLOCKED;
    if (shovel->source.is_paused)
        return SHOVEL_PAUSED;
    if (shovel->settings.gets)
        return SHOVEL_RUNNING;
    return shovel->source.consumer == CONSUMER_STARTING || !shovel->status.has_consumed
               ? SHOVEL_STARTING
               : SHOVEL_RUNNING;
}

struct shovel_status shovel_status(const struct shovel *shovel)
{
    struct shovel_status status = shovel->status;
    status.state = find_state(shovel);
    status.held = shovel->transfers.count;
    status.remaining = shovel_has_count(shovel) && shovel->source.knows_count
                           ? shovel->settings.count - shovel->settled
                           : UINT64_MAX;
    return status;
}

struct client_channel *shovel_target_channel(const struct shovel *shovel)
{
    return shovel->target.publishing.is_ready ? shovel->target.end.channel : NULL;
}
