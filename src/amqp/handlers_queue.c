#include "amqp/handlers_queue.h"

#include "broker/reply_address.h"
#include "broker/topology/queue_removal.h"
#include "broker/topology/reply_queue.h"
#include "broker/topology/topology.h"
#include "broker/transfer/flow.h"

static struct outcome queue_name_on(const struct channel *channel, amqp_bytes_t given,
                                    struct bytes *name)
{
    *name = given.len ? from_amqp(given) : channel->last_queue;
    return name->size ? DONE : refuse(REPLY_NOT_FOUND, "no previously declared queue");
}

struct outcome find_queue_on(const struct channel *channel, amqp_bytes_t given,
                             struct queue **queue)
{
    struct bytes name;
    TRY(queue_name_on(channel, given, &name));
    return topology_find_queue(channel->session, name, queue);
}

static struct outcome declare_reply_address(struct channel *channel,
                                            const amqp_queue_declare_t *declare)
{
    const struct vhost *vhost = channel->session->client->vhost;
    if (!reply_address_exists(vhost, from_amqp(declare->queue)))
        return not_found("queue", from_amqp(declare->queue), vhost);
    return channel_reply_unless(declare->nowait, channel, AMQP_QUEUE_DECLARE_OK_METHOD,
                                &(amqp_queue_declare_ok_t){declare->queue, 0, 1});
}

struct outcome on_queue_declare(struct channel *channel, const struct method *method)
{
    const amqp_queue_declare_t *declare = method->fields;
    if (is_reply_address(from_amqp(declare->queue)))
        return declare_reply_address(channel, declare);
    struct queue_definition definition = {
        .name = from_amqp(declare->queue),
        .durable = declare->durable,
        .exclusive = declare->exclusive,
        .auto_delete = declare->auto_delete,
        .arguments = method->table,
    };
    struct queue *queue;
    TRY(topology_declare_queue(channel->session, definition, declare->passive, &queue));
    channel->session->broker->ever.queue_declarations++;
    bytes_free(channel->last_queue);
    channel->last_queue = bytes_copy(queue->target.name);
    uint32_t depth = (uint32_t)lesser(queue_depth(queue), UINT32_MAX);
    return channel_reply_unless(declare->nowait, channel, AMQP_QUEUE_DECLARE_OK_METHOD,
                                &(amqp_queue_declare_ok_t){to_amqp(queue->target.name), depth,
                                                           queue_consumer_count(queue)});
}

/* With no queue named, an empty key stands for the queue's name too. */
static struct outcome define_binding(const struct channel *channel, amqp_bytes_t exchange,
                                     amqp_bytes_t queue, amqp_bytes_t key,
                                     struct binding_definition *definition)
{
    TRY(queue_name_on(channel, queue, &definition->target));
    definition->source = from_amqp(exchange);
    definition->key = queue.len || key.len ? from_amqp(key) : definition->target;
    return DONE;
}

struct outcome on_queue_bind(struct channel *channel, const struct method *method)
{
    const amqp_queue_bind_t *bind = method->fields;
    struct binding_definition definition = {.arguments = method->table};
    TRY(define_binding(channel, bind->exchange, bind->queue, bind->routing_key, &definition));
    TRY(topology_bind(channel->session, definition));
    return channel_reply_unless(bind->nowait, channel, AMQP_QUEUE_BIND_OK_METHOD, NULL);
}

struct outcome on_queue_unbind(struct channel *channel, const struct method *method)
{
    const amqp_queue_unbind_t *unbind = method->fields;
    struct binding_definition definition = {.arguments = method->table};
    TRY(define_binding(channel, unbind->exchange, unbind->queue, unbind->routing_key, &definition));
    TRY(topology_unbind(channel->session, definition));
    return channel_reply(channel, AMQP_QUEUE_UNBIND_OK_METHOD, NULL);
}

struct outcome on_queue_purge(struct channel *channel, const struct method *method)
{
    const amqp_queue_purge_t *purge = method->fields;
    struct queue *queue;
    TRY(find_queue_on(channel, purge->queue, &queue));
    TRY(queue_check_removable(queue, "queue.purge"));
    TRY(topology_await_incoming(channel->session, queue));
    TRY(queue_catch_up(queue));
    amqp_queue_purge_ok_t ok = {(uint32_t)queue_purge(queue, channel->session)};
    return channel_reply_unless(purge->nowait, channel, AMQP_QUEUE_PURGE_OK_METHOD, &ok);
}

struct outcome on_queue_delete(struct channel *channel, const struct method *method)
{
    const amqp_queue_delete_t *delete = method->fields;
    struct bytes name;
    amqp_queue_delete_ok_t ok;
    TRY(queue_name_on(channel, delete->queue, &name));
    TRY(topology_delete_queue(
        channel->session, name,
        (struct delete_conditions){.if_unused = delete->if_unused, .if_empty = delete->if_empty},
        &ok.message_count));
    return channel_reply_unless(delete->nowait, channel, AMQP_QUEUE_DELETE_OK_METHOD, &ok);
}
