#include "cluster/owner_lookup.h"

#include <stdio.h>

#include "amqp/connection_state.h"
#include "amqp/handshake.h"
#include "amqp/input.h"
#include "broker/vhost.h"
#include "cluster/relay.h"

enum { LOOK_AGAIN_MS = 10, ASK_AGAIN_MS = 50 };

/* All that the handshake settled, for json_pack and json_unpack. */
#define CLIENT_FORMAT                                                                              \
    "{s:s, s:I, s:s, s:b, s:b, s:s, s:s, s:s, s:b, s:b, s:b, s:i, s:i, s:i, s:s, s:s%}"

struct owner_lookup {
    struct cluster *cluster;
    struct connection *connection;
    struct timer timer;
    struct node_rpc *rpc;
    int64_t node; /* that is being asked */
};

static json_t *describe(const struct cluster *cluster, const struct connection *connection)
{
    const struct peer *peer = &connection->peer;
    struct buffer properties = {0};
    buffer_add_base64(&properties, connection->client_properties);
    json_t *described =
        json_pack(CLIENT_FORMAT, "kind", "client", "via", (json_int_t)this_node(cluster), "peer",
                  peer->name, "loopback", peer->origin.is_loopback, "encrypted", peer->is_encrypted,
                  "user", connection->user_name.data, "vhost", connection->vhost_name.data,
                  "mechanism", connection->mechanism, "legacy", connection->is_legacy,
                  "cancel_notice", connection->wants_cancel_notice, "block_notice",
                  connection->wants_block_notice, "frame_max", (int)connection->frame_max,
                  "channel_max", connection->channel_max, "heartbeat", connection->heartbeat,
                  "entry", peer->our_name, "properties", properties.data, properties.size);
    if (peer->is_unrestricted) /* an older server finds no user of the empty name */
        json_object_update_new(described,
                               json_pack("{s:s, s:b}", "user", "", "unrestricted", true));
    if (peer->tls_details)
        json_object_set(described, "tls", peer->tls_details);
    buffer_free(&properties);
    return described;
}

static void open_here(struct connection *connection)
{
    struct outcome outcome = handshake_open(connection);
    if (outcome.code)
        connection_fail(connection, outcome, AMQP_CONNECTION_OPEN_METHOD);
    if (connection->state != CONNECTION_AWAITS_OWNER)
        connection_resume_input(connection);
}

static void on_answered(void *context, struct node_rpc *rpc, json_t *reply, bool was_sent)
{
    (void)was_sent;
    struct owner_lookup *lookup = context;
    lookup->rpc = NULL;
    if (json_is_true(json_object_get(reply, "accepted")))
        relay_start(lookup->cluster, lookup->connection, node_rpc_take_wire(rpc), lookup->node);
    else
        cluster_set_timer(lookup->cluster, &lookup->timer, ASK_AGAIN_MS);
}

static void on_due(struct timer *timer)
{
    struct owner_lookup *lookup = CONTAINER_OF(timer, struct owner_lookup, timer);
    struct cluster *cluster = lookup->cluster;
    struct connection *connection = lookup->connection;
    const json_t *owner = remote_owner(cluster, connection->vhost_name);
    if (owner && connection->peer.has_no_socket) {
        connection_fail(connection,
                        refuse(REPLY_CONNECTION_FORCED, "the vhost has moved to another server"),
                        0);
        return;
    }
    if (owner) {
        lookup->node = json_number_at(owner, "id");
        lookup->rpc =
            node_rpc_send(cluster, owner, describe(cluster, connection), on_answered, lookup);
        return;
    }
    cluster_set_timer(cluster, timer, LOOK_AGAIN_MS);
    open_here(connection);
}

void owner_lookup_set(void *cluster, struct connection *connection, bool seeks)
{
    struct owner_lookup *lookup = connection->owner_lookup;
    if (seeks) {
        connection->owner_lookup = lookup = allocate(sizeof *lookup);
        *lookup = (struct owner_lookup){
            .cluster = cluster, .connection = connection, .timer.fire = on_due};
        cluster_set_timer(cluster, &lookup->timer, 0);
        return;
    }
    if (lookup->rpc)
        node_rpc_cancel(lookup->rpc);
    timer_cancel(&lookup->cluster->broker->clock, &lookup->timer);
    free(lookup);
    connection->owner_lookup = NULL;
}

static const char *lasting_mechanism(const char *name)
{
    int index = word_index(bytes_of_text(name), mechanism_names);
    return mechanism_names[index < 0 ? MECHANISM_PLAIN : index];
}

void owner_lookup_answer(struct cluster *cluster, struct node_rpc *rpc, json_t *request)
{
    const char *kind, *address, *user, *vhost, *mechanism, *entry, *properties;
    size_t properties_size;
    json_int_t via;
    int loopback, encrypted, legacy, cancel_notice, block_notice, frame_max, channel_max, heartbeat;
    if (json_unpack(request, CLIENT_FORMAT, "kind", &kind, "via", &via, "peer", &address,
                    "loopback", &loopback, "encrypted", &encrypted, "user", &user, "vhost", &vhost,
                    "mechanism", &mechanism, "legacy", &legacy, "cancel_notice", &cancel_notice,
                    "block_notice", &block_notice, "frame_max", &frame_max, "channel_max",
                    &channel_max, "heartbeat", &heartbeat, "entry", &entry, "properties",
                    &properties, &properties_size) != 0 ||
        !vhost_find_ready(cluster->broker, bytes_of_text(vhost))) {
        node_rpc_reply(rpc, json_object());
        return;
    }
    struct peer peer = {
        .origin.is_loopback = loopback, .is_encrypted = encrypted, .relaying_node = via};
    peer.is_unrestricted = json_is_true(json_object_get(request, "unrestricted"));
    peer.tls_details = json_incref(json_object_get(request, "tls"));
    snprintf(peer.name, sizeof peer.name, "%s", address);
    snprintf(peer.our_name, sizeof peer.our_name, "%s", entry);
    struct buffer first = {0};
    struct connection *connection = link_adopt(
        cluster->links, node_rpc_switch(rpc, json_pack("{s:b}", "accepted", true), &first), &peer);
    connection->output.open = first;
    connection->user_name =
        bytes_copy(peer.is_unrestricted ? BYTES(NO_USER_NAME) : bytes_of_text(user));
    connection->vhost_name = bytes_copy(bytes_of_text(vhost));
    connection->mechanism = lasting_mechanism(mechanism);
    struct buffer table = {0};
    buffer_add_from_base64(&table, bytes_at(properties, properties_size));
    connection->client_properties = bytes_copy(buffer_bytes(&table));
    buffer_free(&table);
    connection->is_legacy = legacy;
    connection->wants_cancel_notice = cancel_notice;
    connection->wants_block_notice = block_notice;
    connection->frame_max = (uint32_t)frame_max;
    connection->channel_max = (uint16_t)channel_max;
    connection->heartbeat = (uint16_t)heartbeat;
    connection_enter(connection, CONNECTION_AWAITS_OPEN);
    open_here(connection);
}
