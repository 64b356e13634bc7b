#include "shovel/target.h"

#include "amqp/extensions.h"
#include "base/map.h"

enum { REFUSAL_PAUSE_MS = 100, CONFIRMS_FOR_ONE_MORE = 16 };

static bool confirms(const struct shovel *shovel)
{
    return shovel->settings.ack_mode == SHOVEL_ON_CONFIRM;
}

static uint64_t hash_key(struct bytes routing_key)
{
    return hash_bytes((const uint64_t[2]){0}, routing_key);
}

/* How many messages may be in flight. A broker that keeps the order itself only has to be spared
 * many that it would refuse. Any other may take a message after it has refused the one before, so
 * it is trusted slowly, which finds a short queue's limit with none behind, and after a nack never
 * again. */
static uint64_t window(const struct target_end *target)
{
    if (target->publishing.is_ordered)
        return 1 + target->publishing.streak;
    return target->has_nacked ? 1 : 1 + target->publishing.streak / CONFIRMS_FOR_ONE_MORE;
}

/* Without acks the shovel has the only copy of what it holds, so it goes on while it stops. */
static bool is_halted(const struct shovel *shovel)
{
    return shovel->is_freed || (shovel->is_stopping && shovel->settings.ack_mode != SHOVEL_NO_ACK);
}

static bool may_publish(const struct shovel *shovel)
{
    const struct target_end *target = &shovel->target;
    const struct client_status *status = client_status(target->end.client);
    return !is_halted(shovel) && !target->publishing.is_refusing &&
           shovel->status.in_flight < window(target) && status->state == CLIENT_OPEN &&
           !status->is_blocked && !client_is_congested(target->end.client);
}

static uint16_t conditions(const struct shovel *shovel)
{
    if (!shovel->target.publishing.is_ordered || !shovel->status.in_flight)
        return 0;
    return UNLESS_PREVIOUS_NACKED |
           (shovel->settings.unroutable == SHOVEL_RETRY_UNROUTABLE ? UNLESS_PREVIOUS_RETURNED : 0);
}

/* False if the message is to be skipped. */
static bool route(struct shovel *shovel, const struct client_message *message,
                  struct shovel_publish *publish)
{
    *publish = (struct shovel_publish){message->exchange, message->routing_key, message->properties,
                                       .space = &shovel->target.space};
    publish->space->size = 0;
    shovel->is_in_hook = true;
    bool is_wanted = !shovel->settings.route ||
                     shovel->settings.route(shovel->settings.context, message, publish);
    shovel->is_in_hook = false;
    return is_wanted;
}

static void take_as_moved(struct shovel *shovel, struct transfer *transfer)
{
    transfer->state = TRANSFER_DONE;
    shovel->status.moved++;
    shovel->target.is_held_up = false;
}

static void take_as_sent(struct shovel *shovel, struct transfer *transfer,
                         const struct shovel_publish *publish)
{
    struct publishing *publishing = &shovel->target.publishing;
    transfer->state = TRANSFER_SENT;
    transfer->target_tag = ++publishing->last_tag;
    transfer->address_hash = hash_key(publish->routing_key);
    if (publish->is_trial)
        publishing->trial_tag = transfer->target_tag;
    if (!shovel->status.in_flight++)
        shovel->target.oldest = shovel->target.next;
}

/* Those before it are finished first, so that the owner may stop at it. */
static void wait_at_large_header(struct shovel *shovel, const struct client_message *message)
{
    if (shovel->status.in_flight)
        return;
    shovel->target.is_held_up = true;
    shovel->target.publishing.resume_at = alarm_now() + shovel->settings.retry_ms;
    alarm_set_by(&shovel->alarm, shovel->target.publishing.resume_at);
    shovel_notify(shovel, (struct shovel_notice){SHOVEL_TOO_LARGE, .message = message});
}

/* False if it has to wait. */
static bool send_transfer(struct shovel *shovel, struct transfer *transfer)
{
    struct target_end *target = &shovel->target;
    struct shovel_publish publish;
    if (!route(shovel, transfer->message, &publish)) {
        transfer->state = TRANSFER_DONE;
        shovel->status.skipped++;
        return true;
    }
    publish.is_trial &= !target->publishing.has_passed_trial;
    if (is_halted(shovel) || (publish.is_trial && shovel->status.in_flight))
        return false;
    amqp_basic_publish_t method = {
        conditions(shovel), to_amqp(publish.exchange), to_amqp(publish.routing_key),
        .mandatory = confirms(shovel) && shovel->settings.unroutable != SHOVEL_IGNORE_UNROUTABLE};
    if (!client_publish(target->end.channel, &method, publish.properties,
                        transfer->message->body)) {
        wait_at_large_header(shovel, transfer->message);
        return false;
    }
    if (confirms(shovel))
        take_as_sent(shovel, transfer, &publish);
    else
        take_as_moved(shovel, transfer);
    return true;
}

/* Only the first refusal is news, since it may be the cause of the others. */
static void begin_refusal(struct shovel *shovel, enum shovel_event event,
                          const struct client_message *message)
{
    struct target_end *target = &shovel->target;
    if (target->publishing.is_refusing)
        return;
    target->publishing.is_refusing = true;
    target->has_nacked |= event == SHOVEL_NACKED;
    shovel_notify(shovel, (struct shovel_notice){event, .message = message});
}

static void end_refusal(struct target_end *target)
{
    struct publishing *publishing = &target->publishing;
    publishing->is_refusing = false;
    publishing->refused_tag = publishing->streak = 0;
    publishing->resume_at = alarm_now() + REFUSAL_PAUSE_MS;
    target->is_held_up = true;
}

static void settle(struct shovel *shovel, size_t index, bool is_ack)
{
    struct target_end *target = &shovel->target;
    struct publishing *publishing = &target->publishing;
    struct transfer *transfer = shovel_transfer(shovel, index);
    shovel->status.in_flight--;
    if (is_ack && transfer->state == TRANSFER_SENT) {
        take_as_moved(shovel, transfer);
        publishing->streak++;
        publishing->has_passed_trial |= transfer->target_tag == publishing->trial_tag;
        if (publishing->refused_tag && transfer->target_tag > publishing->refused_tag)
            shovel_notify(shovel,
                          (struct shovel_notice){SHOVEL_OVERTAKEN, .message = transfer->message});
        return;
    }
    transfer->state = TRANSFER_UNSENT;
    if (index < target->next)
        target->next = index;
    if (!publishing->refused_tag || transfer->target_tag < publishing->refused_tag)
        publishing->refused_tag = transfer->target_tag;
    begin_refusal(shovel, SHOVEL_NACKED, transfer->message);
}

/* Transfers in flight lie in the order of their tags. A tag may have none, if the source was lost.
 */
static bool on_answer(struct shovel *shovel, struct bytes fields, bool is_ack)
{
    if (fields.size != sizeof(uint64_t) + 1)
        return false;
    uint64_t tag = read_u64(fields.data);
    bool is_multiple = fields.data[sizeof tag] & 1;
    size_t *oldest = &shovel->target.oldest;
    for (size_t i = *oldest; i < shovel->transfers.count && shovel->status.in_flight; i++) {
        const struct transfer *transfer = shovel_transfer(shovel, i);
        if (transfer_is_in_flight(transfer) && transfer->target_tag > tag)
            break;
        if (transfer_is_in_flight(transfer) && (is_multiple || transfer->target_tag == tag))
            settle(shovel, i, is_ack);
        *oldest += i == *oldest && !transfer_is_in_flight(transfer);
    }
    return true;
}

/* A return has no tag, and a broker may rewrite properties, so all that it could be are doubted. */
static void doubt_returned(struct shovel *shovel, const struct client_message *returned)
{
    uint64_t hash = hash_key(returned->routing_key);
    for (size_t i = shovel->target.oldest; i < shovel->transfers.count; i++) {
        struct transfer *transfer = shovel_transfer(shovel, i);
        if (transfer->state == TRANSFER_SENT && transfer->address_hash == hash &&
            bytes_equal(transfer->message->body, returned->body)) {
            transfer->state = TRANSFER_RETURNED;
            begin_refusal(shovel, SHOVEL_RETURNED, returned);
        }
    }
}

static void on_return(void *context, struct client_message *returned)
{
    struct shovel *shovel = context;
    if (shovel->settings.unroutable == SHOVEL_RETRY_UNROUTABLE)
        doubt_returned(shovel, returned);
    else
        shovel->status.unroutable++;
    free(returned);
}

static void become_ready(struct shovel *shovel)
{
    struct target_end *target = &shovel->target;
    target->publishing.is_ready = true;
    target->publishing.is_ordered =
        client_server_has(target->end.client, CAPABILITY_ORDERED_PUBLISH);
    shovel_notify(shovel, (struct shovel_notice){.event = SHOVEL_TARGET_OPENED});
}

static bool on_method(void *context, uint32_t method, struct bytes fields)
{
    struct shovel *shovel = context;
    struct target_end *target = &shovel->target;
    shovel_wake(shovel);
    if (method == AMQP_BASIC_ACK_METHOD || method == AMQP_BASIC_NACK_METHOD)
        return on_answer(shovel, fields, method == AMQP_BASIC_ACK_METHOD);
    if (method == AMQP_CONFIRM_SELECT_OK_METHOD)
        become_ready(shovel);
    else if (method == AMQP_BASIC_QOS_OK_METHOD)
        target->end.awaited_qos -= target->end.awaited_qos > 0;
    return true;
}

/* The transfers stay, so the source does not count an outage of the target as a failed delivery. */
static void on_closed(void *context, const struct reply *reply)
{
    struct shovel *shovel = context;
    struct target_end *target = &shovel->target;
    for (size_t i = 0; i < shovel->transfers.count; i++)
        if (transfer_is_in_flight(shovel_transfer(shovel, i)))
            shovel_transfer(shovel, i)->state = TRANSFER_UNSENT;
    shovel->status.in_flight = target->next = target->oldest = 0;
    target->publishing = (struct publishing){0};
    end_note_close(&target->end, reply, SHOVEL_TARGET_REFUSED);
}

static void on_set_up(void *context, const struct setup_result *result)
{
    static const struct client_channel_calls calls = {on_method, on_return, on_closed};
    struct end *end = context;
    if (!end_open(end, result, &calls, SHOVEL_TARGET_REFUSED))
        return;
    if (confirms(end->shovel))
        client_send(end->channel, AMQP_CONFIRM_SELECT_METHOD, &(amqp_confirm_select_t){0});
    else
        become_ready(end->shovel);
}

void target_take_turn(struct shovel *shovel)
{
    struct target_end *target = &shovel->target;
    if (!shovel->is_stopping && shovel->phase == PHASE_MOVING)
        end_set_up(&target->end, &shovel->settings.target_setup, on_set_up);
    if (target->publishing.is_refusing && !shovel->status.in_flight)
        end_refusal(target);
    if (!target->publishing.is_ready || !shovel_has_reached(shovel, target->publishing.resume_at))
        return;
    for (; target->next < shovel->transfers.count && may_publish(shovel); target->next++) {
        struct transfer *transfer = shovel_transfer(shovel, target->next);
        if (transfer->state == TRANSFER_UNSENT && !send_transfer(shovel, transfer))
            break;
    }
}
