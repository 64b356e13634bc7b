#include "amqp/audit.h"

#include <arpa/inet.h>

#include "broker/session/event.h"
#include "broker/session/session.h"

/* As an Erlang tuple, which is how RabbitMQ's events have it. `address` ends in a port. */
static json_t *host_of(const char *address)
{
    size_t bracket = address[0] == '[';
    char *host = format_text("%.*s", (int)strcspn(address + bracket, bracket ? "%]" : ":"),
                             address + bracket);
    uint8_t parts[16] = {0};
    inet_pton(bracket ? AF_INET6 : AF_INET, host, parts);
    free(host);
    if (!bracket)
        return json_sprintf("{%u,%u,%u,%u}", parts[0], parts[1], parts[2], parts[3]);
    return json_sprintf("{%u,%u,%u,%u,%u,%u,%u,%u}", read_u16(parts), read_u16(parts + 2),
                        read_u16(parts + 4), read_u16(parts + 6), read_u16(parts + 8),
                        read_u16(parts + 10), read_u16(parts + 12), read_u16(parts + 14));
}

static const char *type_of(const struct connection *connection)
{
    return connection->peer.is_in_process ? "direct" : "network";
}

static json_t *describe_peer(const struct connection *connection)
{
    const struct peer *peer = &connection->peer;
    return json_pack("{s:o, s:o, s:i, s:b, s:s, s:s*}", "host", host_of(peer->our_name),
                     "peer_host", host_of(peer->name), "peer_port", peer_port_of(peer->name), "ssl",
                     peer->is_encrypted, "protocol", "{0,9,1}", "auth_mechanism",
                     connection->mechanism);
}

void audit_login(const struct connection *connection, bool is_accepted)
{
    struct broker *broker = connection->server->broker;
    if (!events_are_wanted(broker))
        return;
    char *name = connection_name(connection);
    json_t *headers = describe_peer(connection);
    json_object_update_new(headers, json_pack("{s:o, s:s, s:s, s:s*}", "name",
                                              event_text(connection->user_name), "connection_name",
                                              name, "connection_type", type_of(connection), "error",
                                              is_accepted ? NULL : "invalid credentials"));
    event_publish(broker,
                  is_accepted ? "user.authentication.success" : "user.authentication.failure",
                  headers);
    free(name);
}

void audit_connection(const struct connection *connection, const char *key)
{
    struct broker *broker = connection->server->broker;
    if (!events_are_wanted(broker))
        return;
    char *name = connection_name(connection);
    json_t *headers = describe_peer(connection);
    json_object_update_new(
        headers,
        json_pack("{s:s, s:s, s:s, s:s, s:o, s:o, s:i, s:i, s:i, s:i, s:I, s:o}", "name", name,
                  "pid", name, "type", type_of(connection), "node", broker->node_name, "user",
                  event_text(connection->user_name), "vhost",
                  event_text(connection->client.vhost->name), "port",
                  peer_port_of(connection->peer.our_name), "channel_max", connection->channel_max,
                  "frame_max", (int)connection->frame_max, "timeout", connection->heartbeat,
                  "connected_at", (json_int_t)connection->opened_at, "client_properties",
                  event_table(connection->client_properties)));
    struct bytes given_name = table_string(connection->client_properties, "connection_name");
    if (given_name.size)
        json_object_set_new(headers, "user_provided_name", event_text(given_name));
    event_publish_by(broker, key, headers, connection->user_name);
    free(name);
}

void audit_channel(const struct session *session, const char *key)
{
    if (!events_are_wanted(session->broker))
        return;
    char *connection = client_name(session->client);
    char *name = session_name(session);
    struct bytes user = session_user_name(session);
    event_publish_by(session->broker, key,
                     json_pack("{s:s, s:s, s:s, s:i, s:o, s:o, s:i}", "name", name, "pid", name,
                               "connection", connection, "number", session->number, "user",
                               event_text(user), "vhost", event_text(session->client->vhost->name),
                               "consumer_count", (int)map_count(&session->consumers)),
                     user);
    free(connection);
    free(name);
}
