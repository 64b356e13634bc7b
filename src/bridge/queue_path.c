#include "bridge/queue_path.h"

#include "codec/origin.h"

enum { MOST_DEPTH = 500 };

/* The default exchange would also route by these, and so copy the message to other queues. */
static bool names_more_keys(const struct properties *properties)
{
    struct bytes headers = properties_get(properties, PROPERTY_HEADERS);
    struct field field;
    return memmem(headers.data, headers.size, "CC", 2) &&
           (table_check(headers, MOST_DEPTH) != TABLE_VALID || table_find(headers, "CC", &field) ||
            table_find(headers, "BCC", &field));
}

/* It leads to the queue alone, whatever a message's keys. */
static void declare_fanout(struct queue_path *path, struct client_channel *channel)
{
    amqp_bytes_t fanout = amqp_cstring_bytes(path->fanout);
    client_send(channel, AMQP_EXCHANGE_DECLARE_METHOD,
                &(amqp_exchange_declare_t){.exchange = fanout,
                                           .type = amqp_cstring_bytes("fanout"),
                                           .auto_delete = true,
                                           .nowait = true});
    client_send(channel, AMQP_QUEUE_BIND_METHOD,
                &(amqp_queue_bind_t){
                    .queue = amqp_cstring_bytes(path->queue), .exchange = fanout, .nowait = true});
    path->has_fanout = true;
}

static bool keeps_origin(const struct queue_path *path)
{
    return !path->settings->drops_origin && !path->is_origin_refused &&
           client_server_has(path->target, ORIGIN_CAPABILITY) &&
           client_status(path->target)->openings != path->opening_without_origins;
}

/* AMQP tells neither a queue's arguments nor its policy, so the warning has to say "if". */
static void tell_of_lost_key(struct queue_path *path, struct bytes key)
{
    if (path->has_told_of_keys || path->settings->drops_origin || bytes_are(key, path->queue))
        return;
    log_warning(
        "queue %s: routing keys such as '%.*s' become the queue's name at the target. If it "
        "dead-letters there with no dead-letter routing key, its dead letters will miss "
        "their bindings and be lost; stop the bridge and use --keep-keys",
        path->queue, PRINT_BYTES(key));
    path->has_told_of_keys = true;
}

void queue_path_address(struct queue_path *path, struct client_channel *channel,
                        const struct properties *properties, struct shovel_publish *publish)
{
    if (keeps_origin(path)) {
        publish->space->size = 0;
        origin_wrap(&(struct origin){publish->exchange, publish->routing_key, NO_OFFSET, 0},
                    properties, publish->space);
        publish->properties = buffer_bytes(publish->space);
        publish->exchange = BYTES(ORIGIN_EXCHANGE);
        publish->routing_key = bytes_of_text(path->queue);
    } else if (path->settings->keeps_keys || names_more_keys(properties)) {
        if (!path->has_fanout)
            declare_fanout(path, channel);
        publish->exchange = bytes_of_text(path->fanout);
    } else {
        tell_of_lost_key(path, publish->routing_key);
        publish->exchange = NO_BYTES;
        publish->routing_key = bytes_of_text(path->queue);
    }
}

bool queue_path_falls_back(struct queue_path *path, struct reply refusal)
{
    /* In a rolling upgrade, the vhost's owner may be older than the server that was dialled. */
    if (keeps_origin(path) && reply_mentions(&refusal, "exchange '" ORIGIN_EXCHANGE "'")) {
        path->opening_without_origins = client_status(path->target)->openings;
        return true;
    }
    if (!reply_mentions(&refusal, ORIGIN_REFUSED) &&
        !(reply_mentions(&refusal, NEEDED_ORIGIN_REFUSED) && path->settings->keeps_keys))
        return false;
    log_warning("queue %s: the target says %.*s; from here on, messages lose their exchange%s",
                path->queue, PRINT_BYTES(refusal.text),
                path->settings->keeps_keys ? " and x-death counts"
                                           : ", routing key and x-death counts");
    path->is_origin_refused = path->has_told_of_keys = true;
    return true;
}

void queue_path_clean_up(struct queue_path *path, struct client_channel *channel)
{
    if (channel && path->has_fanout)
        client_send(channel, AMQP_EXCHANGE_DELETE_METHOD,
                    &(amqp_exchange_delete_t){.exchange = amqp_cstring_bytes(path->fanout),
                                              .nowait = true});
    path->has_fanout = false;
}
