#include "shovel/state.h"

bool shovel_has_reached(struct shovel *shovel, int64_t time)
{
    if (!time || alarm_now() >= time)
        return true;
    alarm_set_by(&shovel->alarm, time);
    return false;
}

void shovel_notify(struct shovel *shovel, struct shovel_notice notice)
{
    if (!shovel->settings.notice)
        return;
    shovel->is_in_hook = true;
    shovel->settings.notice(shovel->settings.context, &notice);
    shovel->is_in_hook = false;
}

void shovel_add_transfer(struct shovel *shovel, struct client_message *message)
{
    *RING_PUSH(&shovel->transfers, struct transfer) = (struct transfer){.message = message};
    client_hold(shovel->source.end.client, message->size);
}

void shovel_free_first(struct shovel *shovel)
{
    struct transfer *first = shovel_transfer(shovel, 0);
    shovel->status.in_flight -= transfer_is_in_flight(first);
    shovel->target.next -= shovel->target.next > 0;
    shovel->target.oldest -= shovel->target.oldest > 0;
    client_release(shovel->source.end.client, first->message->size);
    free(first->message);
    RING_POP(&shovel->transfers, struct transfer);
}

static void try_later(struct end *end)
{
    end->open_at = alarm_now() + end->shovel->settings.retry_ms;
    shovel_wake(end->shovel);
}

void end_set_up(struct end *end, const struct setup *setup, setup_done_fn *done)
{
    if (end->setup || end->channel || client_status(end->client)->state != CLIENT_OPEN ||
        !shovel_has_reached(end->shovel, end->open_at))
        return;
    if (!setup->steps.size)
        done(end, &(struct setup_result){SETUP_DONE, .queue = NO_BYTES});
    else if (!(end->setup = setup_start(end->client, setup, done, end)))
        try_later(end);
}

bool end_open(struct end *end, const struct setup_result *result,
              const struct client_channel_calls *calls, enum shovel_event refusal)
{
    end->setup = NULL;
    if (result->outcome == SETUP_DONE)
        end->channel = client_channel_open(end->client, calls, end->shovel);
    shovel_wake(end->shovel);
    if (end->channel)
        return true;
    try_later(end);
    if (result->outcome == SETUP_REFUSED)
        shovel_notify(end->shovel,
                      (struct shovel_notice){refusal, .reply = result->reply, .is_of_setup = true,
                                             .step = result->step});
    return false;
}

void end_note_close(struct end *end, const struct reply *reply, enum shovel_event refusal)
{
    end->channel = NULL;
    end->awaited_qos = 0;
    shovel_wake(end->shovel);
    if (!reply)
        return;
    try_later(end);
    shovel_notify(end->shovel, (struct shovel_notice){refusal, .reply = *reply});
}

void end_send_qos(struct end *end, uint16_t prefetch)
{
    if (!end->channel)
        return;
    client_send(end->channel, AMQP_BASIC_QOS_METHOD,
                &(amqp_basic_qos_t){.prefetch_count = prefetch});
    end->awaited_qos++;
}
