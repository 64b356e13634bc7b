#include "broker/session/consumer.h"

#include "base/random.h"
#include "broker/ignored_arguments.h"
#include "broker/queue/receipts.h"
#include "broker/queue/sharing.h"
#include "broker/reply_address.h"
#include "broker/session/event.h"
#include "broker/stream/reader.h"
#include "broker/watcher.h"

static struct consumer *first_consumer(const struct queue *queue)
{
    return LIST_FIRST_OF(&queue->consumers, struct consumer, in_queue);
}

/* Puts the consumer behind the others of its priority. */
static void join_waiting(struct consumer *consumer)
{
    struct list *waiting = &consumer->queue->waiting_consumers;
    list_remove(&consumer->in_waiting);
    struct list *place = waiting->previous;
    while (place != waiting &&
           CONTAINER_OF(place, struct consumer, in_waiting)->priority < consumer->priority)
        place = place->previous;
    list_insert_after(place, &consumer->in_waiting);
}

static void wake(struct consumer *consumer)
{
    struct queue *queue = consumer->queue;
    if (list_is_linked(&consumer->in_waiting) ||
        (queue->settings.single_active_consumer &&
         (consumer != queue->active_consumer || consumer->is_outranked)))
        return;
    join_waiting(consumer);
    queue_schedule(queue);
}

/* Puts the consumer behind the others of its priority. */
static void join_queue(struct consumer *consumer)
{
    struct list *consumers = &consumer->queue->consumers;
    struct list *place = consumers->previous;
    while (place != consumers &&
           CONTAINER_OF(place, struct consumer, in_queue)->priority < consumer->priority)
        place = place->previous;
    list_insert_after(place, &consumer->in_queue);
}

void queue_choose_active_consumer(struct queue *queue)
{
    if (!queue->settings.single_active_consumer)
        return;
    struct consumer *active = queue->active_consumer;
    struct consumer *first = first_consumer(queue);
    if (active) {
        active->is_outranked |= queue->type->replaces_active_consumer && active != first;
        if (!active->is_outranked)
            return;
        list_remove(&active->in_waiting);
        if (active->unacked)
            return;
        active->is_outranked = false;
    }
    queue->active_consumer = first;
    wake(first);
}

static struct outcome check_access(const struct queue *queue, bool exclusive)
{
    const struct consumer *first = first_consumer(queue);
    if ((first && (exclusive || first->exclusive)) ||
        (exclusive && queue->settings.single_active_consumer))
        return refuse(REPLY_ACCESS_REFUSED, RESOURCE " in exclusive use", PRINT_QUEUE(queue));
    return DONE;
}

static struct outcome check_argument_names(const struct queue *queue, struct bytes arguments)
{
    const char *name = queue->type->is_stream ? "x-priority" : "x-stream-offset";
    struct field field;
    if (table_find(arguments, name, &field))
        return refuse(REPLY_PRECONDITION_FAILED,
                      "invalid arg '%s' for " RESOURCE " of queue type rabbit_%s_queue", name,
                      PRINT_QUEUE(queue), queue->type->name);
    return DONE;
}

static struct outcome read_priority(const struct queue *queue, struct bytes arguments,
                                    int64_t *priority)
{
    struct field field;
    if (table_find(arguments, "x-priority", &field) && !field_to_integer(field, priority))
        return refuse(REPLY_PRECONDITION_FAILED,
                      "invalid arg 'x-priority' for " RESOURCE ": \"expected integer, got %s\"",
                      PRINT_QUEUE(queue), field_type_name(field));
    return DONE;
}

/* Acks are all that keeps a whole stream from being sent at once. */
static struct outcome read_stream_start(const struct session *session, const struct queue *queue,
                                        const struct consumer_definition *definition,
                                        struct stream_start *start)
{
    TRY(stream_start_from(queue, definition->arguments, start));
    if (!session->consumer_prefetch)
        return refuse(REPLY_PRECONDITION_FAILED,
                      "consumer prefetch count is not set for stream " RESOURCE,
                      PRINT_QUEUE(queue));
    if (definition->no_ack)
        return refuse(REPLY_NOT_IMPLEMENTED,
                      "automatic acknowledgement not supported by stream " RESOURCE,
                      PRINT_QUEUE(queue));
    return DONE;
}

static int64_t own_timeout(struct bytes arguments)
{
    struct field field;
    int64_t timeout;
    return table_find(arguments, "x-consumer-timeout", &field) && field_to_integer(field, &timeout)
               ? timeout
               : -1;
}

static void publish_event(const struct consumer *consumer, const char *key)
{
    const struct session *session = consumer->session;
    if (!events_are_wanted(session->broker) || is_reply_address(consumer->queue->target.name))
        return;
    char *channel = session_name(session);
    event_publish_by(session->broker, key,
                     json_pack("{s:o, s:o, s:o, s:s, s:b, s:b, s:i, s:o}", "consumer_tag",
                               event_text(consumer->tag), "queue",
                               event_text(consumer->queue->target.name), "vhost",
                               event_text(session->client->vhost->name), "channel", channel,
                               "ack_required", !consumer->no_ack, "exclusive", consumer->exclusive,
                               "prefetch_count", consumer->prefetch, "arguments",
                               event_table(consumer->arguments)),
                     session_user_name(session));
    free(channel);
}

struct outcome consumer_start(struct session *session, struct queue *queue,
                              const struct consumer_definition *definition,
                              struct consumer **started)
{
    size_t most = session->broker->limits.consumers;
    if (map_count(&session->consumers) >= most)
        return refuse(REPLY_NOT_ALLOWED, "reached maximum (%zu) of consumers per channel", most);
    int64_t priority = 0;
    struct stream_start start = {0};
    TRY(check_argument_names(queue, definition->arguments));
    TRY(read_priority(queue, definition->arguments, &priority));
    TRY(queue->type->is_stream ? read_stream_start(session, queue, definition, &start)
                               : sharing_check_readable(queue));
    bool exclusive = definition->exclusive && !queue->type->ignores_exclusive_consume;
    TRY(check_access(queue, exclusive));
    if (queue->type->refuses_global_prefetch && session->shared_prefetch)
        return refuse(REPLY_NOT_IMPLEMENTED, RESOURCE " does not support global qos",
                      PRINT_QUEUE(queue));

    warn_of_ignored_arguments(queue->vhost,
                              queue->type->is_stream ? ON_STREAM_CONSUMER : ON_QUEUE_CONSUMER,
                              queue->target.name, definition->arguments);
    struct consumer *consumer = allocate(sizeof *consumer);
    *consumer = (struct consumer){
        .session = session,
        .queue = queue,
        .tag = definition->tag.size ? bytes_copy(definition->tag) : random_name("amq.ctag-"),
        .arguments = bytes_copy(definition->arguments),
        .no_ack = definition->no_ack,
        .exclusive = exclusive,
        .priority = priority,
        .timeout = own_timeout(definition->arguments),
        .prefetch = definition->no_ack ? 0 : session->consumer_prefetch,
    };
    if (queue->type->is_stream)
        consumer->reader = stream_reader_create(queue, start, consumer->arguments);
    map_add(&session->consumers, &consumer->node, consumer->tag);
    list_append(&session->consumer_turns, &consumer->in_session);
    join_queue(consumer);
    list_init(&consumer->in_waiting);
    receipts_check_before_delivery(queue);
    if (queue->consumer_count++ == 0 && queue->is_stored)
        queue->broker->consumed_stored_queues++;
    queue_renew_lease(queue);
    queue_choose_active_consumer(queue);
    wake(consumer);
    queue->broker->progressed = true;
    publish_event(consumer, "consumer.created");
    *started = consumer;
    return DONE;
}

static void free_if_unused(struct consumer *consumer)
{
    if (consumer->queue || consumer->unacked)
        return;
    bytes_free(consumer->tag);
    bytes_free(consumer->arguments);
    free(consumer);
}

void consumer_detach(struct consumer *consumer)
{
    struct queue *queue = consumer->queue;
    publish_event(consumer, "consumer.deleted");
    map_remove(&consumer->session->consumers, &consumer->node);
    list_remove(&consumer->in_session);
    list_remove(&consumer->in_queue);
    list_remove(&consumer->in_waiting);
    if (queue->active_consumer == consumer)
        queue->active_consumer = NULL;
    if (--queue->consumer_count == 0 && queue->is_stored)
        queue->broker->consumed_stored_queues--;
    if (consumer->session->reply_queue == queue)
        consumer->session->reply_queue = NULL;
    if (consumer->reader)
        stream_reader_destroy(consumer->reader);
    free_log_note(&queue->broker->freed, consumer);
    watcher_note_demand(queue->broker, &queue->target);
    consumer->queue = NULL;
    free_if_unused(consumer);
}

void consumer_cancel_with_notice(struct consumer *consumer)
{
    consumer->session->client->events->cancel(consumer->session, consumer->tag);
    consumer_detach(consumer);
}

static bool has_own_credit(const struct consumer *consumer)
{
    return !consumer->prefetch || consumer->unacked < consumer->prefetch;
}

static bool session_has_credit(const struct session *session)
{
    return !session->client->congested &&
           (!session->shared_prefetch || session->unacked_by_consumers < session->shared_prefetch);
}

struct consumer *consumer_with_turn(struct queue *queue)
{
    list_for_each (consumer, &queue->waiting_consumers, struct consumer, in_waiting) {
        if (!session_has_credit(consumer->session))
            consumer->session->has_starved_consumer = true;
        else if (has_own_credit(consumer))
            return consumer;
        list_remove(&consumer->in_waiting);
    }
    return NULL;
}

void consumer_note_delivery(struct consumer *consumer)
{
    struct session *session = consumer->session;
    if (!consumer->no_ack) {
        consumer->unacked++;
        session->unacked_by_consumers++;
    }
    join_waiting(consumer);
    list_move_to_end(&session->consumer_turns, &consumer->in_session);
    list_move_to_end(&session->client->sessions, &session->link);
}

/* Gives the session's consumers a turn, if the session had held any of them back. */
static void consumers_wake(struct session *session)
{
    if (!session->has_starved_consumer || !session_has_credit(session))
        return;
    session->has_starved_consumer = false;
    list_for_each (consumer, &session->consumer_turns, struct consumer, in_session)
        wake(consumer);
}

void consumer_note_settled(struct consumer *consumer)
{
    struct session *session = consumer->session;
    consumer->unacked--;
    session->unacked_by_consumers--;
    consumers_wake(session);
    if (consumer->queue && consumer->is_outranked)
        queue_choose_active_consumer(consumer->queue);
    else if (consumer->queue)
        wake(consumer);
    else
        free_if_unused(consumer);
}

void consumers_set_prefetch(struct session *session, uint16_t count, bool shared)
{
    if (!shared)
        session->consumer_prefetch = count;
    /* RabbitMQ ends the channel's limit when one is set for each consumer. */
    session->shared_prefetch = shared ? count : 0;
    consumers_wake(session);
}

uint32_t queue_consumer_count(const struct queue *queue)
{
    if (queue->type->is_stream) /* RabbitMQ counts them only in its HTTP API */
        return 0;
    bool only_active =
        queue->type->counts_only_active_consumer && queue->settings.single_active_consumer;
    return only_active && queue->consumer_count ? 1 : (uint32_t)queue->consumer_count;
}

void client_drained(struct client *client)
{
    client->congested = false;
    client->vhost->broker->progressed = true;
    list_for_each (session, &client->sessions, struct session, link)
        consumers_wake(session);
}

void queue_wake_consumers(struct queue *queue)
{
    list_for_each (consumer, &queue->consumers, struct consumer, in_queue)
        wake(consumer);
}
