#include "broker/transfer/origin.h"

#include "broker/exchange/exchange.h"
#include "broker/queue/death.h"
#include "broker/queue/queue.h"
#include "broker/routing.h"
#include "broker/session/access.h"
#include "codec/origin.h"

/* Nobody can publish to an exchange that is internal or missing. A user who could declare the
 * missing one loses nothing by that, and for the rest it takes a tag. */
static struct outcome check_exchange(const struct client *client, struct bytes name)
{
    TRY(access_exchange(client, ACCESS_WRITE, name));
    const struct exchange *exchange = vhost_find_exchange(client->vhost, name);
    if (!client->user || client->user->tags & (TAG_ADMINISTRATOR | TAG_IMPERSONATOR) ||
        (exchange && !exchange->internal))
        return DONE;
    if (!exchange && !bytes_start_with(name, BYTES("amq.")))
        return access_exchange(client, ACCESS_CONFIGURE, name);
    return refuse(REPLY_ACCESS_REFUSED,
                  "exchange '%.*s' is internal or reserved, and user '%.*s' is no impersonator",
                  PRINT_BYTES(name), PRINT_BYTES(client->user->name));
}

static struct outcome check_route(const struct client *client, const struct origin *origin,
                                  const struct properties *properties)
{
    TRY(access_exchange(client, ACCESS_WRITE, NO_BYTES)); /* which is what reaches any one queue */
    TRY(check_exchange(client, origin->exchange));
    const struct exchange *exchange = vhost_find_exchange(client->vhost, origin->exchange);
    if (exchange && exchange->type != &topic_exchange)
        return DONE;
    struct envelope envelope = {.routing_key = origin->routing_key};
    struct routing_keys keys = routing_of(&envelope, properties).keys;
    for (struct bytes key; routing_keys_next(&keys, &key);)
        TRY(access_topic_named(client, ACCESS_WRITE, origin->exchange, key));
    return DONE;
}

static struct outcome check_origin(const struct client *client, const struct queue *queue,
                                   const struct origin *origin, const struct properties *properties)
{
    struct outcome cause = check_route(client, origin, properties);
    if (!cause.code)
        return DONE;
    bool is_needed =
        queue && queue->settings.has_dead_letter_exchange && !queue->settings.has_dead_letter_key;
    struct outcome refusal =
        refuse(cause.code, "%s%s", is_needed ? NEEDED_ORIGIN_REFUSED : ORIGIN_REFUSED,
               cause.text + strlen("ACCESS_REFUSED - "));
    free(cause.text);
    return refusal;
}

/* An offset can make a stream skip any number of them, so it takes the right to delete that. */
static struct outcome check_offset(const struct client *client, const struct queue *queue,
                                   const struct origin *origin)
{
    if (!queue || origin->offset == NO_OFFSET)
        return DONE;
    TRY(access_queue(client, ACCESS_CONFIGURE, queue->target.name));
    if (!queue->type->is_stream)
        return refuse(REPLY_PRECONDITION_FAILED, RESOURCE " is no stream, and has no offsets",
                      PRINT_QUEUE(queue));
    return DONE;
}

static struct message *restore(const struct queue *queue, const struct message *sent,
                               const struct origin *origin, const struct properties *properties)
{
    struct buffer notes = {0};
    if (origin->offset != NO_OFFSET) {
        table_add_integer(&notes, NOTE_OFFSET, 'l', origin->offset);
        table_add_integer(&notes, NOTE_TIME, 'l', origin->time);
    } else if (queue) {
        death_adopt_history(&notes, origin->routing_key, properties, queue->target.name);
    }
    struct envelope envelope = {origin->exchange, origin->routing_key, buffer_bytes(&notes),
                                NO_BYTES};
    struct message *message = message_rewrap(sent, envelope, properties);
    buffer_free(&notes);
    return message;
}

struct outcome origin_restore(const struct client *client, const struct queue *queue,
                              const struct message *sent, struct properties properties,
                              struct message **restored)
{
    struct origin origin;
    struct buffer headers = {0};
    struct outcome outcome =
        origin_unwrap(&properties, &origin, &headers)
            ? check_origin(client, queue, &origin, &properties)
            : refuse(REPLY_PRECONDITION_FAILED, "missing or invalid header '" ORIGIN_HEADER "'");
    if (!outcome.code)
        outcome = check_offset(client, queue, &origin);
    if (!outcome.code)
        *restored = restore(queue, sent, &origin, &properties);
    buffer_free(&headers);
    return outcome;
}

static bool has_offsets(struct session *session, const struct queue *stream)
{
    if (!session->retrying)
        session_depend_on(session, stream->last_ticket);
    bool is_current =
        session_is_caught_up(session) && stream->stored &&
        stream->journal->store->stream_is_current(stream->stored, &session->stream_mark);
    session_set_retrying(session, !is_current);
    return is_current;
}

/* It needs no permission, as a passive declare tells as much. */
struct outcome origin_answer_query(struct session *session, const struct message *query,
                                   struct message **answer)
{
    struct envelope envelope = message_envelope(query);
    const struct queue *queue = vhost_find_queue(session->client->vhost, envelope.routing_key);
    struct queue_position position = {queue != NULL, queue && queue->type->is_stream, 0, 0, 0};
    if (position.is_stream) {
        if (!has_offsets(session, queue))
            return NOT_YET;
        position.first = queue->stream.bounds.first;
        position.next = queue->stream.bounds.next;
        position.copied = queue->stream.bounds.copied;
    }
    session_set_retrying(session, false);
    struct buffer properties = {0};
    position_encode(&position, &properties);
    envelope.properties = buffer_bytes(&properties);
    *answer = message_create(query->meter, &envelope, 0);
    buffer_free(&properties);
    return DONE;
}
