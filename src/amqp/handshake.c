#include "amqp/handshake.h"

#include "amqp/audit.h"
#include "amqp/connection_state.h"
#include "amqp/credentials.h"
#include "amqp/events.h"
#include "amqp/extensions.h"
#include "base/log.h"
#include "broker/configuration.h"
#include "broker/session/access.h"
#include "broker/session/admission.h"
#include "broker/vhost.h"
#include "codec/origin.h"

enum { FRAME_MAX = 131072, FRAME_MIN = 4096, HEARTBEAT = 60 };

static const char *const capabilities[] = {
    "publisher_confirms",
    "exchange_exchange_bindings",
    "basic.nack",
    "consumer_cancel_notify",
    "connection.blocked",
    "consumer_priorities",
    "authentication_failure_close",
    "per_consumer_qos",
    "direct_reply_to",
    ORIGIN_CAPABILITY,
    CAPABILITY_ORDERED_PUBLISH,
    CAPABILITY_LARGE_HEADERS,
};

/* Only the tags S, F and t, which every client can read. */
static void add_server_properties(const struct amqp_server *server, struct buffer *table)
{
    size_t nested = table_begin_nested(table, "capabilities", 'F');
    for (size_t i = 0; i < COUNT_OF(capabilities); i++)
        table_add_boolean(table, capabilities[i], true);
    buffer_end_length(table, nested);
    table_add_string(table, "cluster_name",
                     bytes_of_text(configuration_cluster_name(server->broker)));
    table_add_string(table, "copyright", BYTES("The pgque-amqp maintainers"));
    table_add_string(table, "information",
                     BYTES("pgque-amqp " PGQUE_AMQP_VERSION ": AMQP 0-9-1 on PostgreSQL"));
    table_add_string(table, "platform", BYTES("pgque-amqp " PGQUE_AMQP_VERSION));
    table_add_string(table, "product", bytes_of_text(server->settings.product));
    table_add_string(table, "version", bytes_of_text(server->settings.product_version));
}

/* The user whom the mechanism logs in without a password, or NULL. */
static const char *implied_user(const struct connection *connection, enum mechanism mechanism)
{
    return mechanism == MECHANISM_EXTERNAL    ? connection->peer.certified_name
           : mechanism == MECHANISM_ANONYMOUS ? connection->server->settings.anonymous_user
                                              : NULL;
}

static const struct mechanisms *enabled_mechanisms(const struct connection *connection)
{
    static const struct mechanisms in_process = {{MECHANISM_EXTERNAL}, 1};
    return connection->peer.is_in_process ? &in_process : &connection->server->settings.mechanisms;
}

static bool admits_without_password(const struct connection *connection, const char *user)
{
    return connection->peer.is_unrestricted ||
           login_is_allowed(connection->server->broker, bytes_of_text(user),
                            connection->peer.origin.is_loopback);
}

static bool is_usable(const struct connection *connection, enum mechanism mechanism)
{
    return mechanisms_have(enabled_mechanisms(connection), mechanism) &&
           (mechanism != MECHANISM_EXTERNAL || connection->peer.certified_name);
}

/* Some clients prefer a mechanism without a password to the password that they were given, so one
 * is offered only if it would succeed. */
static void add_mechanisms(const struct connection *connection, struct buffer *out)
{
    const struct mechanisms *enabled = enabled_mechanisms(connection);
    size_t length = buffer_begin_length(out);
    const char *separator = "";
    for (size_t i = 0; i < enabled->count; i++) {
        const char *user = implied_user(connection, enabled->list[i]);
        if (!is_usable(connection, enabled->list[i]) ||
            (user && !admits_without_password(connection, user)))
            continue;
        buffer_add(out, bytes_of_text(separator));
        buffer_add(out, bytes_of_text(mechanism_names[enabled->list[i]]));
        separator = " ";
    }
    buffer_end_length(out, length);
}

static void send_start(struct connection *connection)
{
    struct buffer start = {0};
    buffer_add_u32(&start, AMQP_CONNECTION_START_METHOD);
    buffer_add(&start, BYTES("\0\x09"));
    size_t properties = buffer_begin_length(&start);
    add_server_properties(connection->server, &start);
    buffer_end_length(&start, properties);
    add_mechanisms(connection, &start);
    buffer_add_long_string(&start, BYTES("en_US"));
    bytes_put(frame_add(&connection->output.open, FRAME_METHOD, 0, start.size),
              buffer_bytes(&start));
    connection_note_output(connection, false);
    buffer_free(&start);
}

void handshake_begin(struct connection *connection, struct bytes protocol_header)
{
    const struct bytes current = BYTES("AMQP\0\0\x09\x01");
    connection->is_legacy = bytes_equal(protocol_header, BYTES("AMQP\x01\x01\0\x09"));
    if (connection->is_legacy || bytes_equal(protocol_header, current)) {
        send_start(connection);
        connection_enter(connection, CONNECTION_AWAITS_START_OK);
        return;
    }
    buffer_add(&connection->output.open, current);
    connection_note_output(connection, false);
    connection_drop(connection, "it does not speak AMQP 0-9-1");
}

static void refuse_login(struct connection *connection)
{
    log_warning("refused the login of user '%.*s' from %s%s", PRINT_BYTES(connection->user_name),
                connection->peer.name,
                bytes_are(connection->user_name, "guest") && !connection->peer.origin.is_loopback
                    ? ": guest may log in from loopback only"
                    : "");
    if (!connection->wants_login_notice) {
        connection_enter(connection, CONNECTION_CLOSED);
        return;
    }
    connection_fail(connection,
                    refuse(REPLY_ACCESS_REFUSED,
                           "Login was refused using authentication mechanism %s. For details "
                           "see the broker logfile.",
                           connection->mechanism),
                    0);
}

void handshake_conclude_login(struct connection *connection, bool is_accepted)
{
    connection->server->broker->ever.accepted_logins += is_accepted;
    connection->server->broker->ever.refused_logins += !is_accepted;
    audit_login(connection, is_accepted);
    if (!is_accepted) {
        refuse_login(connection);
        return;
    }
    connection_send(connection, 0, AMQP_CONNECTION_TUNE_METHOD,
                    &(amqp_connection_tune_t){(uint16_t)connection->server->settings.channels,
                                              FRAME_MAX, HEARTBEAT});
    connection_enter(connection, CONNECTION_AWAITS_TUNE_OK);
}

static enum login_verdict check_login(struct connection *connection, enum mechanism mechanism,
                                      struct bytes response)
{
    struct broker *broker = connection->server->broker;
    const struct peer *peer = &connection->peer;
    const char *user = implied_user(connection, mechanism);
    if (user) {
        connection->user_name = bytes_copy(bytes_of_text(user));
        return admits_without_password(connection, user) ? LOGIN_ACCEPTED : LOGIN_REFUSED;
    }
    struct credentials credentials = {.name = NO_BYTES};
    bool is_read = mechanism == MECHANISM_PLAIN ? credentials_from_plain(response, &credentials)
                                                : credentials_from_amqplain(response, &credentials);
    connection->user_name = bytes_copy(credentials.name);
    return is_read ? login_begin(&connection->login, broker, credentials.name, credentials.password,
                                 peer->origin)
                   : LOGIN_REFUSED;
}

static struct outcome on_start_ok(struct connection *connection, const struct method *method)
{
    const amqp_connection_start_ok_t *start_ok = method->fields;
    int index = word_index(from_amqp(start_ok->mechanism), mechanism_names);
    if (index < 0 || !is_usable(connection, (enum mechanism)index))
        return refuse(REPLY_COMMAND_INVALID, "unknown authentication mechanism '%.*s'",
                      PRINT_BYTES(from_amqp(start_ok->mechanism)));
    connection->mechanism = mechanism_names[index];
    connection->client_properties = bytes_copy(method->table);
    connection->wants_cancel_notice = table_has_capability(method->table, "consumer_cancel_notify");
    connection->wants_block_notice = table_has_capability(method->table, "connection.blocked");
    connection->wants_login_notice =
        table_has_capability(method->table, "authentication_failure_close");
    enum login_verdict verdict =
        check_login(connection, (enum mechanism)index, from_amqp(start_ok->response));
    if (verdict == LOGIN_PENDING)
        connection_enter(connection, CONNECTION_AWAITS_VERDICT);
    else
        handshake_conclude_login(connection, verdict == LOGIN_ACCEPTED);
    return DONE;
}

static struct outcome on_tune_ok(struct connection *connection,
                                 const amqp_connection_tune_ok_t *tune_ok)
{
    uint32_t frame_max = tune_ok->frame_max ? tune_ok->frame_max : FRAME_MAX;
    if (frame_max < FRAME_MIN || frame_max > FRAME_MAX)
        return refuse(REPLY_NOT_ALLOWED, "frame_max = %u is not between %d and %d", frame_max,
                      FRAME_MIN, FRAME_MAX);
    uint16_t channel_max = (uint16_t)connection->server->settings.channels;
    if (tune_ok->channel_max > channel_max)
        return refuse(REPLY_NOT_ALLOWED, "channel_max = %u is higher than %d", tune_ok->channel_max,
                      channel_max);
    connection->frame_max = frame_max;
    connection->channel_max = tune_ok->channel_max ? tune_ok->channel_max : channel_max;
    connection->heartbeat = tune_ok->heartbeat;
    connection_enter(connection, CONNECTION_AWAITS_OPEN);
    return DONE;
}

struct outcome handshake_open(struct connection *connection)
{
    /* Here, since a connection that another server relays has had no start-ok. */
    struct bytes properties = connection->client_properties;
    connection->orders_publishes = table_has_capability(properties, CAPABILITY_ORDERED_PUBLISH);
    connection->sends_large_headers = table_has_capability(properties, CAPABILITY_LARGE_HEADERS);
    struct bytes name = connection->vhost_name;
    struct amqp_server *server = connection->server;
    struct vhost *vhost = vhost_find_ready(server->broker, name);
    bool is_unrestricted = connection->peer.is_unrestricted;
    struct user *user = is_unrestricted ? NULL : user_find(server->broker, connection->user_name);
    if (!configuration_vhost(server->broker, name) || (vhost && vhost->is_being_deleted))
        return refuse(REPLY_NOT_ALLOWED, "vhost %.*s not found", PRINT_BYTES(name));
    if (!is_unrestricted && (!user || !grant_find(user, name)))
        return refuse(REPLY_NOT_ALLOWED, "access to vhost '%.*s' refused for user '%.*s'",
                      PRINT_BYTES(name), PRINT_BYTES(connection->user_name));
    if (configuration_withholds(server->broker, name))
        return refuse(REPLY_NOT_ALLOWED, WITHHELD_REASON);
    if (server->open_connections >= server->settings.connections)
        return refuse(REPLY_NOT_ALLOWED,
                      "connection refused: node connection limit (%zu) is reached",
                      server->settings.connections);
    if (!vhost) {
        connection_enter(connection, CONNECTION_AWAITS_OWNER);
        return DONE;
    }
    if (vhost->journal->is_out)
        return refuse(REPLY_CONNECTION_FORCED, OUTAGE_REASON);
    TRY(admission_check_connection(vhost, user));
    client_open(&connection->client, &connection_events, vhost, user);
    connection->client.is_in_process = connection->peer.is_in_process;
    admission_count(&connection->client);
    server->open_connections++;
    server->broker->ever.connections++;
    connection->opened_at = clock_wall_time(&server->broker->clock);
    audit_connection(connection, "connection.created");
    connection_send(connection, 0, AMQP_CONNECTION_OPEN_OK_METHOD,
                    &(amqp_connection_open_ok_t){to_amqp(NO_BYTES)});
    connection_enter(connection, CONNECTION_OPEN);
    return DONE;
}

struct outcome handshake_continue(struct connection *connection, const struct method *method)
{
    enum connection_state state = connection->state;
    if (state == CONNECTION_AWAITS_START_OK && method->id == AMQP_CONNECTION_START_OK_METHOD)
        return on_start_ok(connection, method);
    if (state == CONNECTION_AWAITS_TUNE_OK && method->id == AMQP_CONNECTION_TUNE_OK_METHOD)
        return on_tune_ok(connection, method->fields);
    if (state == CONNECTION_AWAITS_OPEN && method->id == AMQP_CONNECTION_OPEN_METHOD) {
        connection->vhost_name =
            bytes_copy(from_amqp(((const amqp_connection_open_t *)method->fields)->virtual_host));
        return handshake_open(connection);
    }
    return refuse(REPLY_CHANNEL_ERROR, "unexpected method in the handshake");
}
