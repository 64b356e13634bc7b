#include "admin/views/clients.h"

#include "admin/views/message_stats.h"
#include "admin/views/node.h"
#include "admin/views/totals.h"
#include "broker/auth/user.h"
#include "codec/json.h"

static json_t *host_of(const char *address)
{
    size_t bracket = address[0] == '[';
    return json_stringn(address + bracket, (size_t)(strrchr(address, ':') - address) - 2 * bracket);
}

static json_t *identify_connection(const struct connection *connection)
{
    char *name = connection_name(connection);
    json_t *identity =
        json_pack("{s:s, s:o, s:i}", "name", name, "peer_host", host_of(connection->peer.name),
                  "peer_port", peer_port_of(connection->peer.name));
    free(name);
    return identity;
}

static json_t *add_owner(json_t *item, const struct connection *connection)
{
    json_t *user = json_from_bytes(connection->user_name);
    json_object_update_new(item, json_pack("{s:s, s:o, s:O, s:o}", "node", node_name(), "vhost",
                                           json_from_bytes(connection->client.vhost->name), "user",
                                           user, "user_who_performed_action", user));
    return item;
}

static const char *state_of(const struct connection *connection)
{
    return connection->state != CONNECTION_OPEN ? "closing"
           : connection->client.blocked         ? "blocked"
           : connection->holding.is_held_back   ? "flow"
                                                : "running";
}

static json_t *channel_totals(const struct client *client)
{
    size_t consumers = 0;
    size_t unacked = 0;
    list_for_each (session, &client->sessions, struct session, link) {
        consumers += map_count(&session->consumers);
        unacked += session->unacked;
    }
    return json_pack("{s:I, s:I}", "consumer_count", (json_int_t)consumers,
                     "messages_unacknowledged", (json_int_t)unacked);
}

json_t *describe_connection(void *client)
{
    const struct connection *connection = client_connection(client);
    const struct peer *peer = &connection->peer;
    json_t *properties = json_from_table(connection->client_properties);
    json_t *item = identify_connection(connection);
    json_t *given_name = json_object_get(properties, "connection_name");
    if (json_is_string(given_name))
        json_object_set(item, "user_provided_name", given_name);
    json_object_update_new(
        item,
        json_pack("{s:o, s:i, s:s, s:s, s:s, s:s, s:b, s:i, s:i, s:i, s:i, s:I, s:I, s:o}", "host",
                  host_of(peer->our_name), "port", peer_port_of(peer->our_name), "type", "network",
                  "protocol", "AMQP 0-9-1", "state", state_of(connection), "auth_mechanism",
                  connection->mechanism, "ssl", peer->is_encrypted, "channels",
                  (int)map_count(&connection->channels), "channel_max", connection->channel_max,
                  "frame_max", (int)connection->frame_max, "timeout", connection->heartbeat,
                  "connected_at", (json_int_t)connection->opened_at, "send_pend",
                  (json_int_t)connection->metered_output, "client_properties", properties));
    struct traffic_sum sum = {0};
    traffic_read(connection->traffic, connection_clock(connection), &sum);
    json_object_update_new(item, connection_byte_stats(&sum));
    json_object_update_new(item, channel_totals(client));
    if (peer->tls_details)
        json_object_update(item, peer->tls_details);
    return add_owner(item, connection);
}

static json_t *identify_channel(const struct session *session)
{
    const struct connection *connection = client_connection(session->client);
    char *name = connection_name(connection);
    json_t *identity =
        json_pack("{s:o, s:i}", "name", json_sprintf("%s (%u)", name, session->number), "number",
                  session->number);
    free(name);
    return add_owner(identity, connection);
}

json_t *describe_channel(void *object)
{
    const struct session *session = object;
    const struct connection *connection = client_connection(session->client);
    struct traffic_sum sum = {0};
    traffic_read(session->traffic, &session->broker->clock, &sum);
    json_t *item = identify_channel(session);
    json_object_update_new(
        item,
        json_pack("{s:s, s:b, s:b, s:i, s:i, s:I, s:I, s:I, s:I, s:I, s:o, s:o}", "state",
                  state_of(connection), "confirm", session->confirms.enabled, "transactional",
                  session->tx.enabled, "prefetch_count", session->consumer_prefetch,
                  "global_prefetch_count", session->shared_prefetch, "consumer_count",
                  (json_int_t)map_count(&session->consumers), "messages_unacknowledged",
                  (json_int_t)session->unacked, "messages_unconfirmed",
                  (json_int_t)session->confirms.in_store, "messages_uncommitted",
                  (json_int_t)session->tx.publishes.count, "acks_uncommitted",
                  (json_int_t)session->tx.settled_tags.count, "connection_details",
                  identify_connection(connection), "message_stats", channel_message_stats(&sum)));
    return item;
}

json_t *describe_consumer(void *object)
{
    const struct consumer *consumer = object;
    const struct queue *queue = consumer->queue;
    int64_t timeout = consumer->timeout >= 0 ? consumer->timeout : queue->settings.consumer_timeout;
    bool is_single = queue->settings.single_active_consumer;
    bool is_active = !is_single || queue->active_consumer == consumer;
    json_t *channel = identify_connection(client_connection(consumer->session->client));
    json_object_set(channel, "connection_name", json_object_get(channel, "name"));
    json_object_update_new(channel, identify_channel(consumer->session));
    return json_pack("{s:o, s:{s:o, s:o}, s:o, s:b, s:b, s:i, s:b, s:s, s:o, s:I, s:I}",
                     "consumer_tag", json_from_bytes(consumer->tag), "queue", "name",
                     json_from_bytes(queue->target.name), "vhost",
                     json_from_bytes(queue->vhost->name), "channel_details", channel,
                     "ack_required", !consumer->no_ack, "exclusive", consumer->exclusive,
                     "prefetch_count", consumer->prefetch, "active", is_active, "activity_status",
                     !is_single  ? "up"
                     : is_active ? "single_active"
                                 : "waiting",
                     "arguments", json_from_table(consumer->arguments), "consumer_timeout",
                     (json_int_t)lesser(timeout, MAX_TTL), "messages_unacknowledged",
                     (json_int_t)consumer->unacked);
}
