#include "amqp/handshake.h"

#include <inttypes.h>
#include <stdio.h>

#include "amqp/events.h"
#include "base/log.h"
#include "broker/user.h"
#include "broker/vhost.h"

enum { CHANNEL_MAX = 2047, FRAME_MAX = 131072, FRAME_MIN = 4096, HEARTBEAT = 60 };

static const char *const capabilities[] = {
    "publisher_confirms",           "exchange_exchange_bindings", "basic.nack",
    "consumer_cancel_notify",       "connection.blocked",         "consumer_priorities",
    "authentication_failure_close", "per_consumer_qos",           "direct_reply_to",
};

/* Only the tags S, F and t, which every client can read. */
static void add_server_properties(const struct amqp_server *server, struct buffer *table)
{
    size_t nested = table_begin_nested(table, "capabilities", 'F');
    for (size_t i = 0; i < COUNT_OF(capabilities); i++)
        table_add_boolean(table, capabilities[i], true);
    buffer_end_length(table, nested);
    table_add_string(table, "cluster_name", BYTES("pgque-amqp"));
    table_add_string(table, "copyright", BYTES("The pgque-amqp maintainers"));
    table_add_string(table, "information",
                     BYTES("pgque-amqp " PGQUE_AMQP_VERSION ": AMQP 0-9-1 on PostgreSQL"));
    table_add_string(table, "platform", BYTES("pgque-amqp " PGQUE_AMQP_VERSION));
    table_add_string(table, "product", bytes_of_text(server->settings.product));
    table_add_string(table, "version", bytes_of_text(server->settings.product_version));
}

static void send_start(struct connection *connection)
{
    struct buffer start = {0};
    buffer_add_u32(&start, AMQP_CONNECTION_START_METHOD);
    buffer_add(&start, BYTES("\0\x09"));
    size_t properties = buffer_begin_length(&start);
    add_server_properties(connection->server, &start);
    buffer_end_length(&start, properties);
    buffer_add_long_string(&start, BYTES("PLAIN AMQPLAIN"));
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

struct credentials {
    struct bytes name;
    struct bytes password;
    char digits[2][24];
};

/* "\0name\0password". RabbitMQ refuses an authorization identity before the first NUL. */
static bool read_plain(struct bytes response, struct credentials *credentials)
{
    if (!bytes_start_with(response, BYTES("\0")))
        return false;
    response = bytes_after(response, 1);
    const uint8_t *separator = memchr(response.data, 0, response.size);
    if (!separator)
        return false;
    credentials->name = (struct bytes){response.data, (size_t)(separator - response.data)};
    credentials->password = bytes_after(response, credentials->name.size + 1);
    return true;
}

/* Perl's Net::AMQP sends a string of digits as a 32-bit integer, which may have wrapped. */
static bool read_credential(struct bytes table, const char *name, char digits[24],
                            struct bytes *value)
{
    struct field field;
    int64_t number;
    if (!table_find(table, name, &field))
        return false;
    *value = field.value;
    if (!field_to_integer(field, &number))
        return field_is_string(field);
    snprintf(digits, 24, "%" PRId64, field.tag == 'I' ? (int64_t)(uint32_t)number : number);
    *value = bytes_of_text(digits);
    return true;
}

static bool read_amqplain(struct bytes response, struct credentials *credentials)
{
    return table_check(response, 1) == TABLE_VALID &&
           read_credential(response, "LOGIN", credentials->digits[0], &credentials->name) &&
           read_credential(response, "PASSWORD", credentials->digits[1], &credentials->password);
}

static bool announces(struct bytes client_properties, const char *capability)
{
    struct field table;
    struct field flag;
    return table_find(client_properties, "capabilities", &table) && table.tag == 'F' &&
           table_find(table.value, capability, &flag) && field_is_true(flag);
}

static void refuse_login(struct connection *connection, const struct method *method,
                         struct bytes name)
{
    const amqp_connection_start_ok_t *start_ok = method->fields;
    log_warning("refused the login of user '%.*s' from %s%s", PRINT_BYTES(name),
                connection->peer.name,
                bytes_are(name, "guest") && !connection->peer.is_loopback
                    ? ": guest may log in from loopback only"
                    : "");
    if (!announces(method->table, "authentication_failure_close")) {
        connection_enter(connection, CONNECTION_CLOSED);
        return;
    }
    connection_fail(connection,
                    refuse(REPLY_ACCESS_REFUSED,
                           "Login was refused using authentication mechanism %.*s. For details "
                           "see the broker logfile.",
                           PRINT_BYTES(from_amqp(start_ok->mechanism))),
                    0);
}

static struct outcome on_start_ok(struct connection *connection, const struct method *method)
{
    const amqp_connection_start_ok_t *start_ok = method->fields;
    struct bytes mechanism = from_amqp(start_ok->mechanism);
    bool is_plain = bytes_are(mechanism, "PLAIN");
    if (!is_plain && !bytes_are(mechanism, "AMQPLAIN"))
        return refuse(REPLY_COMMAND_INVALID, "unknown authentication mechanism '%.*s'",
                      PRINT_BYTES(mechanism));
    struct credentials credentials = {.name = NO_BYTES};
    if (!(is_plain ? read_plain : read_amqplain)(from_amqp(start_ok->response), &credentials) ||
        !user_authenticate(connection->server->broker, credentials.name, credentials.password,
                           connection->peer.is_loopback)) {
        refuse_login(connection, method, credentials.name);
        return DONE;
    }
    connection->user_name = bytes_copy(credentials.name);
    connection->wants_cancel_notice = announces(method->table, "consumer_cancel_notify");
    connection->wants_block_notice = announces(method->table, "connection.blocked");
    connection_send(connection, 0, AMQP_CONNECTION_TUNE_METHOD,
                    &(amqp_connection_tune_t){CHANNEL_MAX, FRAME_MAX, HEARTBEAT});
    connection_enter(connection, CONNECTION_AWAITS_TUNE_OK);
    return DONE;
}

static struct outcome on_tune_ok(struct connection *connection,
                                 const amqp_connection_tune_ok_t *tune_ok)
{
    uint32_t frame_max = tune_ok->frame_max ? tune_ok->frame_max : FRAME_MAX;
    if (frame_max < FRAME_MIN || frame_max > FRAME_MAX)
        return refuse(REPLY_NOT_ALLOWED, "frame_max = %u is not between %d and %d", frame_max,
                      FRAME_MIN, FRAME_MAX);
    if (tune_ok->channel_max > CHANNEL_MAX)
        return refuse(REPLY_NOT_ALLOWED, "channel_max = %u is higher than %d", tune_ok->channel_max,
                      CHANNEL_MAX);
    connection->frame_max = frame_max;
    connection->channel_max = tune_ok->channel_max ? tune_ok->channel_max : CHANNEL_MAX;
    connection->heartbeat = tune_ok->heartbeat;
    connection_enter(connection, CONNECTION_AWAITS_OPEN);
    return DONE;
}

static struct outcome on_open(struct connection *connection, const amqp_connection_open_t *open)
{
    struct bytes name = from_amqp(open->virtual_host);
    struct vhost *vhost = MAP_FIND(&connection->server->broker->vhosts, name, struct vhost);
    if (!vhost)
        return refuse(REPLY_NOT_ALLOWED, "vhost %.*s not found", PRINT_BYTES(name));
    client_open(&connection->client, &connection_events, vhost, connection->user_name);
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
    if (state == CONNECTION_AWAITS_OPEN && method->id == AMQP_CONNECTION_OPEN_METHOD)
        return on_open(connection, method->fields);
    return refuse(REPLY_CHANNEL_ERROR, "unexpected method in the handshake");
}
