#include "bridge/target.h"

#include "amqp/method.h"

enum { REFUSAL_PAUSE_MS = 100, MOST_DEPTH = 500 };

static void ask(struct passage *passage, uint32_t method, const void *fields)
{
    peer_send(passage->target.peer, passage->channel, method, fields);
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

/* The funnel is a fanout exchange that leads to the queue alone, whatever a message's keys. */
static void declare_funnel(struct passage *passage)
{
    amqp_bytes_t funnel = amqp_cstring_bytes(passage->own_name);
    ask(passage, AMQP_EXCHANGE_DECLARE_METHOD,
        &(amqp_exchange_declare_t){.exchange = funnel,
                                   .type = amqp_cstring_bytes("fanout"),
                                   .auto_delete = true,
                                   .nowait = true});
    ask(passage, AMQP_QUEUE_BIND_METHOD,
        &(amqp_queue_bind_t){.queue = amqp_cstring_bytes(passage->subject->name),
                             .exchange = funnel,
                             .nowait = true});
    passage->target.has_funnel = true;
}

static amqp_basic_publish_t address(struct passage *passage, const struct parcel *parcel,
                                    const struct properties *properties)
{
    amqp_basic_publish_t publish = {.routing_key = to_amqp(parcel_key(parcel)), .mandatory = true};
    if (passage->subject->is_exchange) {
        publish.exchange = amqp_cstring_bytes(passage->subject->name);
    } else if (passage->settings->keeps_keys || names_more_keys(properties)) {
        if (!passage->target.has_funnel)
            declare_funnel(passage);
        publish.exchange = amqp_cstring_bytes(passage->own_name);
    } else {
        publish.routing_key = amqp_cstring_bytes(passage->subject->name);
    }
    return publish;
}

static bool has_foreign_user(const struct passage *passage, const struct properties *properties)
{
    const char *login = passage->settings->to.user;
    return properties_have(properties, PROPERTY_USER_ID) &&
           !(login && bytes_are(properties->values[PROPERTY_USER_ID], login));
}

/* False if it has to wait. A user_id that may close the channel goes alone, so that no other
 * message is left without an answer. */
static bool publish(struct passage *passage, struct parcel *parcel)
{
    struct target_end *target = &passage->target;
    struct properties properties;
    struct bytes encoded = parcel_properties(parcel);
    struct buffer rewritten = {0};
    properties_parse(encoded, &properties);
    if (has_foreign_user(passage, &properties) && passage->settings->drops_user_id) {
        properties_unset(&properties, PROPERTY_USER_ID);
        properties_encode(&properties, &rewritten);
        encoded = buffer_bytes(&rewritten);
    } else if (has_foreign_user(passage, &properties) && !target->takes_any_user) {
        if (target->in_flight)
            return false;
        target->trial_tag = target->last_tag + 1;
    }
    amqp_basic_publish_t method = address(passage, parcel, &properties);
    ask(passage, AMQP_BASIC_PUBLISH_METHOD, &method);
    parcel_write(parcel, encoded, &target->peer->output.open, passage->channel,
                 target->peer->frame_max);
    buffer_free(&rewritten);
    parcel->state = PARCEL_SENT;
    parcel->target_tag = ++target->last_tag;
    target->in_flight++;
    return true;
}

static bool may_publish(const struct target_end *target)
{
    return target->is_open && !target->peer->is_blocked && target->peer->now >= target->resume_at &&
           (!target->in_flight || (target->is_proven && !target->is_limited));
}

/* The parcels stay, so the source does not count an outage of the target as a failed delivery. */
static void forget_channel(struct passage *passage)
{
    struct target_end *target = &passage->target;
    for (size_t i = 0; i < passage->parcels.count; i++)
        if (passage_parcel(passage, i)->state != PARCEL_CONFIRMED)
            passage_parcel(passage, i)->state = PARCEL_UNSENT;
    parcel_free(&target->returning);
    *target = (struct target_end){.peer = target->peer, .is_limited = target->is_limited};
}

void target_advance(struct passage *passage, bool is_stopping)
{
    struct target_end *target = &passage->target;
    if (target->peer->state != PEER_OPEN) {
        if (target->is_asked_for)
            forget_channel(passage);
        return;
    }
    if (is_stopping)
        return;
    if (!target->is_asked_for) {
        ask(passage, AMQP_CHANNEL_OPEN_METHOD, &(amqp_channel_open_t){0});
        ask(passage, AMQP_CONFIRM_SELECT_METHOD, &(amqp_confirm_select_t){0});
        target->is_asked_for = true;
    }
    for (; target->next < passage->parcels.count && may_publish(target); target->next++) {
        struct parcel *parcel = passage_parcel(passage, target->next);
        if (parcel->state == PARCEL_UNSENT && !publish(passage, parcel))
            break;
    }
}

void target_tidy(struct passage *passage)
{
    if (passage->target.is_open && passage->target.has_funnel)
        ask(passage, AMQP_EXCHANGE_DELETE_METHOD,
            &(amqp_exchange_delete_t){.exchange = amqp_cstring_bytes(passage->own_name),
                                      .nowait = true});
    passage->target.has_funnel = false;
}

static void warn_of_refusal(const struct passage *passage, const struct parcel *parcel)
{
    if (parcel->state != PARCEL_RETURNED)
        log_warning("%s %s: the target nacks, as a full queue does; trying again, one message at "
                    "a time",
                    PRINT_SUBJECT(passage));
    else if (passage->subject->is_exchange)
        log_warning("%s %s: nothing is bound for key '%.*s' at the target; waiting for a binding, "
                    "or use --drop-unroutable",
                    PRINT_SUBJECT(passage), PRINT_BYTES(parcel_key(parcel)));
    else
        log_warning("%s %s: the target has no such queue; waiting for it", PRINT_SUBJECT(passage));
}

static void settle(struct passage *passage, size_t index, bool is_ack)
{
    struct target_end *target = &passage->target;
    struct parcel *parcel = passage_parcel(passage, index);
    target->in_flight--;
    if (is_ack && parcel->state == PARCEL_SENT) {
        parcel->state = PARCEL_CONFIRMED;
        passage->moved++;
        target->takes_any_user |= parcel->target_tag == target->trial_tag;
        target->is_proven |= parcel->target_tag > target->doubted_tag;
        return;
    }
    if (passage_may_warn(passage))
        warn_of_refusal(passage, parcel);
    parcel->state = PARCEL_UNSENT;
    target->is_limited |= !is_ack;
    target->is_proven = false;
    target->doubted_tag = target->last_tag;
    target->resume_at = target->peer->now + REFUSAL_PAUSE_MS;
    if (index < target->next)
        target->next = index;
}

/* Parcels in flight lie in the order of their tags. A tag may have none, if the source was lost. */
static bool on_answer(struct passage *passage, struct bytes fields, bool is_ack)
{
    if (fields.size != 9)
        return false;
    uint64_t tag = read_u64(fields.data);
    bool is_multiple = fields.data[8] & 1;
    for (size_t i = 0; i < passage->parcels.count && passage->target.in_flight; i++) {
        const struct parcel *parcel = passage_parcel(passage, i);
        if (parcel->state != PARCEL_SENT && parcel->state != PARCEL_RETURNED)
            continue;
        if (parcel->target_tag > tag)
            break;
        if (is_multiple || parcel->target_tag == tag)
            settle(passage, i, is_ack);
    }
    return true;
}

/* A return has no tag, and a broker may rewrite properties, so all that it could be are doubted. */
static void mark_returned(struct passage *passage, const struct parcel *returned)
{
    if (passage->subject->is_exchange && passage->settings->drops_unroutable) {
        passage->unroutable++;
        return;
    }
    for (size_t i = 0; i < passage->parcels.count; i++) {
        struct parcel *parcel = passage_parcel(passage, i);
        if (parcel->state == PARCEL_SENT &&
            (!passage->subject->is_exchange ||
             bytes_equal(parcel_key(parcel), parcel_key(returned))) &&
            bytes_equal(parcel_body(parcel), parcel_body(returned)))
            parcel->state = PARCEL_RETURNED;
    }
}

static bool on_content(struct passage *passage, struct frame frame)
{
    struct parcel *returning = &passage->target.returning;
    enum assembly assembly = parcel_continue(returning, frame);
    if (assembly == ASSEMBLY_WHOLE) {
        mark_returned(passage, returning);
        parcel_free(returning);
    }
    return assembly != ASSEMBLY_BROKEN;
}

static void on_close(struct passage *passage, struct reply reply)
{
    struct peer *peer = passage->target.peer;
    ask(passage, AMQP_CHANNEL_CLOSE_OK_METHOD, &(amqp_channel_close_ok_t){0});
    forget_channel(passage);
    if (reply.code == REPLY_NOT_FOUND) {
        passage->target.resume_at = peer->now + RETRY_MS;
        if (passage_may_warn(passage))
            log_warning("%s %s: the target says %.*s; waiting for it", PRINT_SUBJECT(passage),
                        PRINT_BYTES(reply.text));
        return;
    }
    bool is_user_id = bytes_start_with(reply.text, BYTES("PRECONDITION_FAILED - user_id"));
    peer_fail(peer, "%.*s; the message of %s %s stays at the source: %s", PRINT_BYTES(reply.text),
              PRINT_SUBJECT(passage),
              is_user_id ? "give the target's user the tag impersonator, or use --drop-user-id"
                         : "let the target accept it, and run the bridge again");
}

bool target_handle(struct passage *passage, struct frame frame)
{
    uint32_t method = frame_method_id(frame);
    if (!method)
        return on_content(passage, frame);
    struct bytes fields = method_fields(frame);
    struct reply reply;
    switch (method) {
    case AMQP_BASIC_ACK_METHOD:
    case AMQP_BASIC_NACK_METHOD:
        return on_answer(passage, fields, method == AMQP_BASIC_ACK_METHOD);
    case AMQP_BASIC_RETURN_METHOD:
        return take_reply(&fields, &reply) && parcel_begin(&passage->target.returning, fields);
    case AMQP_CONFIRM_SELECT_OK_METHOD:
        passage->target.is_open = true;
        return true;
    case AMQP_CHANNEL_CLOSE_METHOD:
        if (!take_reply(&fields, &reply))
            return false;
        on_close(passage, reply);
        return true;
    default:
        return method == AMQP_CHANNEL_OPEN_OK_METHOD;
    }
}
