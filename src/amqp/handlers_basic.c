#include "amqp/handlers_basic.h"

#include "amqp/content.h"
#include "amqp/handlers_queue.h"
#include "broker/control/close.h"
#include "broker/reply_address.h"
#include "broker/session/delivery.h"
#include "broker/topology/reply_queue.h"
#include "broker/topology/topology.h"
#include "broker/transfer/ack.h"
#include "broker/transfer/get.h"

struct outcome on_basic_publish(struct channel *channel, const struct method *method)
{
    content_begin(channel, method->fields);
    return DONE;
}

struct outcome on_basic_ack(struct channel *channel, const struct method *method)
{
    const amqp_basic_ack_t *ack = method->fields;
    return deliveries_settle(channel->session, ack->delivery_tag, ack->multiple, SETTLE_ACK);
}

struct outcome on_basic_nack(struct channel *channel, const struct method *method)
{
    const amqp_basic_nack_t *nack = method->fields;
    return deliveries_settle(channel->session, nack->delivery_tag, nack->multiple,
                             nack->requeue ? SETTLE_REQUEUE_BY_NACK : SETTLE_REJECT);
}

struct outcome on_basic_reject(struct channel *channel, const struct method *method)
{
    const amqp_basic_reject_t *reject = method->fields;
    return deliveries_settle(channel->session, reject->delivery_tag, false,
                             reject->requeue ? SETTLE_REQUEUE_BY_REJECT : SETTLE_REJECT);
}

struct outcome on_basic_qos(struct channel *channel, const struct method *method)
{
    const amqp_basic_qos_t *qos = method->fields;
    if (qos->prefetch_size)
        return refuse(REPLY_NOT_IMPLEMENTED, "prefetch_size!=0 (%u)", qos->prefetch_size);
    consumers_set_prefetch(channel->session, qos->prefetch_count, qos->global);
    return channel_reply(channel, AMQP_BASIC_QOS_OK_METHOD, NULL);
}

struct outcome on_basic_consume(struct channel *channel, const struct method *method)
{
    const amqp_basic_consume_t *consume = method->fields;
    struct consumer_definition definition = {
        .tag = from_amqp(consume->consumer_tag),
        .no_ack = consume->no_ack,
        .exclusive = consume->exclusive,
        .arguments = method->table,
    };
    bool wants_replies = bytes_are(from_amqp(consume->queue), REPLY_QUEUE);
    bool repeats_reply_consumer = wants_replies && channel->session->reply_queue;
    if (map_find(&channel->session->consumers, definition.tag) && !repeats_reply_consumer)
        return refuse(REPLY_NOT_ALLOWED, "attempt to reuse consumer tag '%.*s'",
                      PRINT_BYTES(definition.tag));
    struct consumer *consumer;
    if (wants_replies) {
        TRY(reply_consume(channel->session, &definition, &consumer));
    } else {
        struct queue *queue;
        TRY(find_queue_on(channel, consume->queue, &queue));
        TRY(topology_await_offsets(channel->session, queue));
        TRY(consumer_start(channel->session, queue, &definition, &consumer));
    }
    return channel_reply_unless(consume->nowait, channel, AMQP_BASIC_CONSUME_OK_METHOD,
                                &(amqp_basic_consume_ok_t){to_amqp(consumer->tag)});
}

struct outcome on_basic_cancel(struct channel *channel, const struct method *method)
{
    const amqp_basic_cancel_t *cancel = method->fields;
    struct consumer *consumer =
        MAP_FIND(&channel->session->consumers, from_amqp(cancel->consumer_tag), struct consumer);
    if (consumer)
        consumer_cancel(consumer);
    return channel_reply_unless(cancel->nowait, channel, AMQP_BASIC_CANCEL_OK_METHOD,
                                &(amqp_basic_cancel_ok_t){cancel->consumer_tag});
}

struct outcome on_basic_get(struct channel *channel, const struct method *method)
{
    const amqp_basic_get_t *get = method->fields;
    if (channel->connection->state != CONNECTION_OPEN)
        return DONE; /* nobody would read the message */
    struct queue *queue;
    bool found;
    TRY(find_queue_on(channel, get->queue, &queue));
    TRY(delivery_get(channel->session, queue, get->no_ack, &found));
    if (found)
        return DONE;
    TRY(topology_await_incoming(channel->session, queue));
    return channel_reply(channel, AMQP_BASIC_GET_EMPTY_METHOD,
                         &(amqp_basic_get_empty_t){to_amqp(NO_BYTES)});
}

static struct outcome recover(struct channel *channel, bool requeue)
{
    if (!requeue)
        return refuse(REPLY_NOT_IMPLEMENTED, "requeue=false");
    deliveries_requeue_all(channel->session, SETTLE_REQUEUE_BY_RECOVER);
    return DONE;
}

struct outcome on_basic_recover(struct channel *channel, const struct method *method)
{
    TRY(recover(channel, ((const amqp_basic_recover_t *)method->fields)->requeue));
    return channel_reply(channel, AMQP_BASIC_RECOVER_OK_METHOD, NULL);
}

struct outcome on_basic_recover_async(struct channel *channel, const struct method *method)
{
    return recover(channel, ((const amqp_basic_recover_async_t *)method->fields)->requeue);
}
