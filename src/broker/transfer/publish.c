#include "broker/transfer/publish.h"

#include <ctype.h>
#include <inttypes.h>

#include "broker/exchange/router.h"
#include "broker/queue/limits.h"
#include "broker/reply_address.h"
#include "broker/session/access.h"
#include "broker/session/confirm.h"
#include "broker/session/firehose.h"
#include "broker/transfer/dispatch.h"
#include "broker/transfer/duplicates.h"
#include "broker/transfer/origin.h"
#include "broker/transfer/tx.h"
#include "codec/origin.h"

#define INVALID_EXPIRATION "invalid expiration '%.*s': "

enum { ENQUEUED_IN_A_TURN = 8192 };

static struct outcome check_expiration(struct bytes text)
{
    size_t length = text.size && (text.data[0] == '-' || text.data[0] == '+');
    while (length < text.size && isdigit(text.data[length]))
        length++;
    int64_t ttl;
    if (!bytes_to_integer(bytes_at(text.data, length), &ttl))
        return refuse(REPLY_PRECONDITION_FAILED, INVALID_EXPIRATION "no_integer",
                      PRINT_BYTES(text));
    if (length < text.size)
        return refuse(REPLY_PRECONDITION_FAILED, INVALID_EXPIRATION "{leftover_string,\"%.*s\"}",
                      PRINT_BYTES(text), PRINT_BYTES(bytes_after(text, length)));
    if (ttl < 0 || ttl > MAX_TTL)
        return refuse(REPLY_PRECONDITION_FAILED, INVALID_EXPIRATION "{%s,%" PRId64 "}",
                      PRINT_BYTES(text), ttl < 0 ? "value_negative" : "value_too_large", ttl);
    return DONE;
}

static struct outcome check_copy_header(struct bytes headers, const char *name)
{
    struct field field;
    if (!table_find(headers, name, &field) || field.tag == 'A')
        return DONE;
    return refuse(REPLY_PRECONDITION_FAILED,
                  "invalid message: {unacceptable_type_in_header,\"%s\",%s}", name,
                  field_type_name(field));
}

static struct outcome check_copy_headers(const struct properties *properties)
{
    if (!properties_have(properties, PROPERTY_HEADERS))
        return DONE;
    TRY(check_copy_header(properties->values[PROPERTY_HEADERS], "CC"));
    return check_copy_header(properties->values[PROPERTY_HEADERS], "BCC");
}

static bool wants_direct_reply(const struct properties *properties)
{
    return bytes_are(properties_get(properties, PROPERTY_REPLY_TO), REPLY_QUEUE);
}

/* In RabbitMQ's order, so that a message with two faults draws the same error. */
static struct outcome check_properties(const struct session *session,
                                       const struct properties *properties)
{
    if (wants_direct_reply(properties) && !session->reply_queue)
        return refuse(REPLY_PRECONDITION_FAILED, "fast reply consumer does not exist");
    if (properties_have(properties, PROPERTY_EXPIRATION))
        TRY(check_expiration(properties->values[PROPERTY_EXPIRATION]));
    return check_copy_headers(properties);
}

static struct outcome check_user_id(const struct user *user, const struct properties *properties)
{
    struct bytes user_id = properties_get(properties, PROPERTY_USER_ID);
    if (properties_have(properties, PROPERTY_USER_ID) && user &&
        !bytes_equal(user_id, user->name) && !(user->tags & TAG_IMPERSONATOR))
        return refuse(REPLY_PRECONDITION_FAILED,
                      "user_id property set to '%.*s' but authenticated user was '%.*s'",
                      PRINT_BYTES(user_id), PRINT_BYTES(user->name));
    return DONE;
}

static struct outcome find_exchange(const struct vhost *vhost, struct bytes name,
                                    struct exchange **exchange)
{
    *exchange = vhost_find_exchange(vhost, name);
    if (!*exchange)
        return not_found("exchange", name, vhost);
    if ((*exchange)->internal)
        return refuse(REPLY_ACCESS_REFUSED, "cannot publish to internal " RESOURCE,
                      PRINT_EXCHANGE(*exchange));
    return DONE;
}

static struct outcome check_topics(const struct client *client, const struct exchange *exchange,
                                   struct routing_keys keys)
{
    for (struct bytes key; exchange->type == &topic_exchange && routing_keys_next(&keys, &key);)
        TRY(access_topic(client, ACCESS_WRITE, exchange, key));
    return DONE;
}

/* The message as consumers will see it: a new reference. */
static struct message *prepare(const struct queue *reply_queue, struct message *message,
                               const struct properties *original)
{
    struct field blind_keys;
    struct bytes headers = properties_get(original, PROPERTY_HEADERS);
    bool has_blind_keys = headers.size && table_find(headers, "BCC", &blind_keys);
    bool gets_reply_address = reply_queue && wants_direct_reply(original);
    if (!has_blind_keys && !gets_reply_address)
        return message_retain(message);

    struct buffer visible = {0};
    struct buffer notes = {0};
    struct properties properties = *original;
    struct envelope envelope = message_envelope(message);
    if (has_blind_keys) {
        table_add_except(&visible, headers, (const char *const[]){"BCC", NULL});
        properties_set(&properties, PROPERTY_HEADERS, buffer_bytes(&visible));
        table_add(&notes, BYTES(NOTE_BLIND_COPIES), blind_keys);
        envelope.notes = buffer_bytes(&notes);
    }
    if (gets_reply_address)
        properties_set(&properties, PROPERTY_REPLY_TO, reply_queue->target.name);
    struct message *prepared = message_rewrap(message, envelope, &properties);
    buffer_free(&visible);
    buffer_free(&notes);
    return prepared;
}

struct outcome publish_prepare(struct message *message, struct message **prepared)
{
    struct properties properties;
    properties_parse(message_properties(message), &properties);
    TRY(check_copy_headers(&properties));
    *prepared = prepare(NULL, message, &properties);
    return DONE;
}

/* One read holds thousands of publishes, and a fanout multiplies them. */
static struct outcome pace_enqueues(struct session *session, const struct route *route)
{
    struct client *client = session->client;
    if (client->enqueued.turn != session->broker->turn) {
        client->enqueued.turn = session->broker->turn;
        client->enqueued.count = 0;
    }
    if (client->enqueued.count >= ENQUEUED_IN_A_TURN) {
        session->broker->progressed = true;
        return NOT_YET;
    }
    for (size_t i = 0; i < route->count; i++)
        client->enqueued.count += !route->queues[i]->is_stored;
    return DONE;
}

/* An exchange that was found to hold no message must take none while its deletion is committed. */
static struct outcome await_delayers(const struct vhost *vhost, const struct route *route)
{
    for (size_t i = 0; i < route->delayer_count; i++) {
        const struct exchange *exchange = vhost_find_exchange(vhost, route->delayers[i]);
        if (exchange && exchange->target.is_being_deleted)
            return NOT_YET;
    }
    return DONE;
}

static struct outcome await_duplicates(struct session *session, const struct route *route,
                                       const struct message *message)
{
    bool may_ask = route_deduplicates(route);
    for (size_t i = 0; may_ask && i < route->count && !session->known_keys.is_asked; i++)
        if (queue_admits(route->queues[i], message) == REFUSED)
            duplicates_ask(session, route, message);
    return session->known_keys.open_questions ? NOT_YET : DONE;
}

static struct outcome send_now(struct session *session, struct route *route,
                               struct message *message, bool mandatory)
{
    struct dispatch dispatch = {.journal = session->journal,
                                .vhost = session->client->vhost,
                                .session = session,
                                .deduplicates = true};
    TRY(await_delayers(dispatch.vhost, route));
    TRY(publisher_check_room(&dispatch, route, message));
    TRY(await_duplicates(session, route, message));
    TRY(pace_enqueues(session, route));
    if (mandatory && route_is_empty(route)) {
        confirms_flush(session);
        session->client->events->return_message(session, message);
    }
    if (dispatch.vhost->is_traced) /* first, as a queue in memory delivers at once */
        firehose_publish(session, message, route);
    dispatch_message(&dispatch, route, message);
    if (session->known_keys.is_asked)
        known_keys_clear(&session->known_keys);
    if (!session->confirms.enabled)
        return DONE;
    uint64_t tag = ++session->confirms.last_tag;
    session->confirms.last_was_nacked = dispatch.was_refused;
    session->confirms.last_was_returned = mandatory && route_is_empty(route);
    if (route_is_empty(route)) {
        confirm_unroutable(session, tag);
    } else if (dispatch.last && !dispatch.was_refused) {
        dispatch.last->confirm_tag = tag;
        confirm_later(session, tag);
    } else {
        confirm_now(session, tag, !dispatch.was_refused);
    }
    return DONE;
}

static struct outcome stage(struct session *session, struct route *route, struct message *message,
                            bool mandatory)
{
    TRY(tx_stage(session, route, message, mandatory));
    if (session->client->vhost->is_traced)
        firehose_publish(session, message, route);
    return DONE;
}

static void count_publish(struct session *session, struct exchange *exchange,
                          const struct route *route, bool mandatory)
{
    traffic_add(&exchange->traffic, &session->broker->clock, TRAFFIC_PUBLISH, 1);
    exchange->traffic->totals[TRAFFIC_ROUTE] += route->count;
    session_count(session, TRAFFIC_PUBLISH, 1);
    session->broker->ever.traffic[TRAFFIC_PUBLISH_TO_CONFIRM] += session->confirms.enabled;
    if (route_is_empty(route))
        session_count(session, mandatory ? TRAFFIC_RETURN_UNROUTABLE : TRAFFIC_DROP_UNROUTABLE, 1);
    else
        session->broker->ever.traffic[TRAFFIC_ROUTE] += route->count;
}

static struct outcome send_and_count(struct session *session, struct exchange *exchange,
                                     struct route *route, struct message *message, bool mandatory)
{
    TRY(session->tx.enabled ? stage(session, route, message, mandatory)
                            : send_now(session, route, message, mandatory));
    count_publish(session, exchange, route, mandatory);
    return DONE;
}

static struct outcome send_or_stage(struct session *session, struct exchange *exchange,
                                    struct route *route, struct message *message, bool mandatory)
{
    if (!session->client->vhost->is_traced)
        return send_and_count(session, exchange, route, message, mandatory);
    message = firehose_recognize(session, message);
    struct outcome outcome = send_and_count(session, exchange, route, message, mandatory);
    message_release(message);
    return outcome;
}

/* A query is answered at once in a transaction too. */
static struct outcome answer_query(struct session *session, const struct message *query)
{
    struct message *answer;
    TRY(origin_answer_query(session, query, &answer));
    confirms_flush(session);
    session->client->events->return_message(session, answer);
    message_release(answer);
    if (session->confirms.enabled)
        confirm_unroutable(session, ++session->confirms.last_tag);
    return DONE;
}

/* A return shows the message as it was sent, by which its publisher knows it. */
static struct outcome send_with_origin(struct session *session, struct message *message,
                                       bool mandatory)
{
    struct client *client = session->client;
    struct properties properties;
    properties_parse(message_properties(message), &properties);
    if (is_position_query(&properties))
        return answer_query(session, message);
    TRY(check_properties(session, &properties));
    TRY(check_user_id(client->user, &properties));
    struct queue *queue = vhost_find_queue(client->vhost, message_envelope(message).routing_key);
    struct message *restored;
    TRY(origin_restore(client, queue, message, properties, &restored));
    struct route *route = session->broker->route;
    route_to_queue(route, queue);
    struct outcome outcome = send_or_stage(session, client->vhost->default_exchange, route,
                                           queue ? restored : message, mandatory);
    message_release(restored);
    return outcome;
}

/* A refusal waits for the channel's earlier confirms, so that the publisher knows which message it
 * is for, and repeats none. */
static struct outcome publish_with_origin(struct session *session, struct message *message,
                                          bool mandatory)
{
    struct outcome outcome = send_with_origin(session, message, mandatory);
    if (!outcome.code || !session->open_changes)
        return outcome;
    free(outcome.text);
    return NOT_YET;
}

static bool follows_refusal(const struct confirms *confirms, struct publish_flags flags)
{
    return (flags.unless_previous_nacked && confirms->last_was_nacked) ||
           (flags.unless_previous_returned && confirms->last_was_returned);
}

struct outcome publish(struct session *session, struct message *message, struct publish_flags flags)
{
    if (flags.immediate)
        return refuse(REPLY_NOT_IMPLEMENTED, "immediate=true");
    if (session->open_deletions)
        return NOT_YET;
    if (session->known_keys.open_questions)
        return NOT_YET;
    if (follows_refusal(&session->confirms, flags)) {
        known_keys_clear(&session->known_keys);
        session->confirms.last_was_nacked = true;
        confirm_now(session, ++session->confirms.last_tag, false);
        return DONE;
    }
    struct exchange *exchange;
    struct envelope original = message_envelope(message);
    if (bytes_equal(original.exchange, BYTES(ORIGIN_EXCHANGE)))
        return publish_with_origin(session, message, flags.mandatory);
    TRY(access_exchange(session->client, ACCESS_WRITE, original.exchange));
    TRY(find_exchange(session->client->vhost, original.exchange, &exchange));
    struct properties properties;
    properties_parse(message_properties(message), &properties);
    TRY(check_properties(session, &properties));

    struct message *prepared = prepare(session->reply_queue, message, &properties);
    struct envelope envelope = message_envelope(prepared);
    struct routing routing = routing_of(&envelope, &properties);
    struct route *route = session->broker->route;
    route_find(route, exchange, &routing);
    struct outcome outcome = check_topics(session->client, exchange, routing.keys);
    if (!outcome.code)
        outcome = check_user_id(session->client->user, &properties);
    if (!outcome.code)
        outcome = send_or_stage(session, exchange, route, prepared, flags.mandatory);
    message_release(prepared);
    return outcome;
}
