#include "federation/queue_link.h"

#include "broker/session/consumer.h"

/* Links do not pull for each other, or a message would circle among brokers without consumers. */
enum { LINK_PRIORITY = -1 };

static bool wants_messages(struct queue *queue)
{
    const struct consumer *next = queue->ready.count ? NULL : consumer_with_turn(queue);
    return next && next->priority > LINK_PRIORITY;
}

static void on_connected(struct federation_link *link)
{
    const struct upstream *upstream = &link->upstream;
    if (!client_server_has(link->remote, "consumer_priorities")) {
        federation_link_fail(link, BYTES("the upstream has no consumer priorities"));
        return;
    }
    if (upstream->source.size > UINT8_MAX || upstream->consumer_tag.size > UINT8_MAX) {
        federation_link_fail(link, BYTES("the queue's name or the tag has more than 255 bytes"));
        return;
    }
    struct queue *queue = target_queue(link->target);
    struct setup setup = {0};
    setup_add_unless_found(&setup, AMQP_QUEUE_DECLARE_METHOD,
                           &(amqp_queue_declare_t){.queue = to_amqp(upstream->source),
                                                   .durable = queue->durable,
                                                   .auto_delete = queue->auto_delete},
                           queue->arguments);
    struct buffer arguments = {0};
    table_add_integer(&arguments, "x-priority", 'l', LINK_PRIORITY);
    federation_link_start_shovel(
        link, (struct shovel_settings){.source_setup = setup,
                                       .queue = upstream->source,
                                       .consumer_tag = upstream->consumer_tag,
                                       .consumer_arguments = buffer_bytes(&arguments),
                                       .unroutable = SHOVEL_RETRY_UNROUTABLE,
                                       .starts_paused = !wants_messages(queue)});
    buffer_free(&arguments);
    setup_free(&setup);
    federation_link_note_set_up(link);
}

static bool route(struct federation_link *link, const struct arrival *arrival,
                  struct shovel_publish *publish, struct buffer *headers)
{
    publish->exchange = NO_BYTES;
    publish->routing_key = link->ends.name;
    hop_add_to_queue_message(&link->ends, arrival, headers);
    return true;
}

static void review_demand(struct federation_link *link)
{
    if (link->shovel)
        shovel_set_paused(link->shovel, !wants_messages(target_queue(link->target)));
}

const struct link_kind queue_link_kind = {.name = "queue",
                                          .size = sizeof(struct federation_link),
                                          .connected = on_connected,
                                          .route = route,
                                          .review_demand = review_demand};
