#include "cluster/event_relay.h"

#include "broker/outbox_messages.h"
#include "broker/session/event.h"

enum { MOST_IN_A_REQUEST = 1024, MOST_REQUEST_BYTES = 1 << 20, AGAIN_MS = 100 };

/* Tells one server that events are wanted. */
struct notice {
    struct list link;
    struct event_relay *relay;
    int64_t node;
    struct node_rpc *rpc; /* NULL once that server knows */
};

struct event_relay {
    struct cluster *cluster;
    int64_t seen_version;
    struct timer pause; /* after a failure */

    /* While another server has the vhost. */
    int64_t term;
    json_t *batch; /* that it has yet to take, or NULL */
    struct node_rpc *rpc;
    bool was_told_since; /* that was sent, so a "no" in its answer may be out of date */

    /* While this server has it. */
    struct list notices;
    bool has_told_all;
};

static void pause_relay(struct event_relay *relay)
{
    cluster_set_timer(relay->cluster, &relay->pause, AGAIN_MS);
}

static void forget_notice(struct notice *notice)
{
    if (notice->rpc)
        node_rpc_cancel(notice->rpc);
    notice->relay->has_told_all = false;
    list_remove(&notice->link);
    free(notice);
}

static void forget_notices(struct event_relay *relay)
{
    list_for_each (notice, &relay->notices, struct notice, link)
        forget_notice(notice);
}

static void on_told(void *context, struct node_rpc *rpc, json_t *reply, bool was_sent)
{
    (void)rpc;
    (void)was_sent;
    struct notice *notice = context;
    notice->rpc = NULL;
    if (json_object_size(reply))
        return;
    pause_relay(notice->relay);
    forget_notice(notice);
}

static void tell(struct event_relay *relay, const json_t *node)
{
    int64_t id = json_number_at(node, "id");
    list_for_each (notice, &relay->notices, struct notice, link)
        if (notice->node == id)
            return;
    struct notice *notice = allocate(sizeof *notice);
    *notice = (struct notice){.relay = relay, .node = id};
    list_append(&relay->notices, &notice->link);
    notice->rpc =
        node_rpc_send(relay->cluster, node, json_pack("{s:s}", "kind", "events"), on_told, notice);
}

static void tell_all(struct event_relay *relay)
{
    const struct broker *broker = relay->cluster->broker;
    list_for_each (notice, &relay->notices, struct notice, link)
        if (!configuration_node(broker, notice->node))
            forget_notice(notice);
    const json_t *nodes = configuration_list(broker, "nodes");
    for (size_t i = 0; i < json_array_size(nodes); i++)
        if (json_number_at(json_array_get(nodes, i), "id") != this_node(relay->cluster))
            tell(relay, json_array_get(nodes, i));
    relay->has_told_all = true;
}

/* Each event is its packed envelope in base64. */
static json_t *take_batch(struct outbox *outbox)
{
    json_t *batch = json_array();
    struct buffer text = {0};
    for (size_t bytes = 0; outbox->unrouted.count && bytes < MOST_REQUEST_BYTES &&
                           json_array_size(batch) < MOST_IN_A_REQUEST;
         bytes += text.size) {
        struct message *event = outbox_take(outbox);
        text.size = 0;
        buffer_add_base64(&text, message_packed_envelope(event));
        json_array_append_new(batch, json_from_bytes(buffer_bytes(&text)));
        message_release(event);
    }
    buffer_free(&text);
    return batch;
}

static void add_batch(struct outbox *outbox, const json_t *batch)
{
    struct buffer packed = {0};
    for (size_t i = 0; i < json_array_size(batch); i++, packed.size = 0) {
        struct envelope envelope;
        struct properties properties;
        if (buffer_add_from_base64(&packed, json_text(json_array_get(batch, i))) &&
            envelope_unpack(buffer_bytes(&packed), &envelope) &&
            properties_parse(envelope.properties, &properties))
            outbox_add(outbox, envelope, &properties, NO_BYTES);
    }
    buffer_free(&packed);
}

static void end_batch(struct event_relay *relay)
{
    json_decref(relay->batch);
    relay->batch = NULL;
}

static void stop_wanting(struct event_relay *relay)
{
    struct broker *broker = relay->cluster->broker;
    broker->events.are_wanted_elsewhere = false;
    while (broker->events.outbox.unrouted.count)
        message_release(outbox_take(&broker->events.outbox));
}

/* A server of release 0.1.0 answers with a status alone, and has no such exchange. */
static void on_sent(void *context, struct node_rpc *rpc, json_t *reply, bool was_sent)
{
    (void)rpc;
    struct event_relay *relay = context;
    struct broker *broker = relay->cluster->broker;
    relay->rpc = NULL;
    if (reply ? !json_object_size(reply) : !was_sent) {
        pause_relay(relay);
        return;
    }
    if (!reply)
        broker->ever.dropped_events += json_array_size(relay->batch);
    else if (!json_is_true(json_object_get(reply, "wanted")) && !relay->was_told_since &&
             !broker->events.outbox.exchange)
        stop_wanting(relay);
    end_batch(relay);
}

static void send_batch(struct event_relay *relay)
{
    const json_t *owner = remote_owner(relay->cluster, default_vhost_name());
    if (!owner)
        return;
    if (!relay->batch)
        relay->batch = take_batch(&relay->cluster->broker->events.outbox);
    relay->was_told_since = false;
    relay->rpc = node_rpc_send(relay->cluster, owner,
                               json_pack("{s:s, s:O}", "kind", "events", "events", relay->batch),
                               on_sent, relay);
}

/* A new owner is taken to want events until it says otherwise, so a takeover loses none. */
static void note_configuration(struct event_relay *relay)
{
    struct broker *broker = relay->cluster->broker;
    const json_t *placement = configuration_placement(broker, default_vhost_name());
    relay->seen_version = configuration_version(broker);
    relay->has_told_all = false;
    if (!placement)
        stop_wanting(relay);
    else if (json_number_at(placement, "term") != relay->term)
        broker->events.are_wanted_elsewhere = true;
    relay->term = json_number_at(placement, "term");
}

void event_relay_flush(struct cluster *cluster)
{
    struct event_relay *relay = cluster->event_relay;
    struct broker *broker = cluster->broker;
    struct outbox *outbox = &broker->events.outbox;
    if (relay->seen_version != configuration_version(broker))
        note_configuration(relay);
    if (!events_are_wanted(broker) || relay->rpc || timer_is_set(&relay->pause))
        return;
    if (!outbox->exchange) {
        if (relay->batch || outbox->unrouted.count)
            send_batch(relay);
        return;
    }
    if (relay->batch) { /* the vhost has come here since */
        add_batch(outbox, relay->batch);
        end_batch(relay);
    }
    if (!relay->has_told_all)
        tell_all(relay);
}

void event_relay_answer(struct cluster *cluster, struct node_rpc *rpc, json_t *request)
{
    struct event_relay *relay = cluster->event_relay;
    struct broker *broker = cluster->broker;
    const json_t *batch = json_object_get(request, "events");
    if (batch && !broker->events.outbox.exchange) {
        node_rpc_reply(rpc, json_object());
        return;
    }
    if (!batch)
        broker->events.are_wanted_elsewhere = relay->was_told_since = true;
    else if (events_are_wanted(broker))
        add_batch(&broker->events.outbox, batch);
    else
        forget_notices(relay);
    node_rpc_reply(rpc, json_pack("{s:b}", "wanted", events_are_wanted(broker)));
}

/* It has only to wake the loop. */
static void on_pause_over(struct timer *timer)
{
    (void)timer;
}

void event_relay_start(struct cluster *cluster)
{
    struct event_relay *relay = allocate(sizeof *relay);
    *relay = (struct event_relay){.cluster = cluster, .pause.fire = on_pause_over, .term = -1};
    list_init(&relay->notices);
    cluster->event_relay = relay;
}

void event_relay_stop(struct cluster *cluster)
{
    struct event_relay *relay = cluster->event_relay;
    forget_notices(relay);
    if (relay->rpc)
        node_rpc_cancel(relay->rpc);
    end_batch(relay);
    timer_cancel(&cluster->broker->clock, &relay->pause);
    free(relay);
}
