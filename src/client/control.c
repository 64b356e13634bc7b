#include "client/control.h"

#include "amqp/extensions.h"
#include "client/method.h"
#include "codec/table.h"

enum { DEFAULT_HEARTBEAT = 10, PROPERTIES_DEPTH = 16 };

static void add_client_properties(const struct amqp_client *client, struct buffer *out)
{
    static const char *const capabilities[] = {
        "authentication_failure_close", "basic.nack",
        "connection.blocked",           "consumer_cancel_notify",
        "exchange_exchange_bindings",   "publisher_confirms",
        CAPABILITY_ORDERED_PUBLISH,     CAPABILITY_LARGE_HEADERS};
    size_t properties = buffer_begin_length(out);
    table_add_string(out, "product", BYTES("pgque-amqp"));
    table_add_string(out, "version", BYTES(PGQUE_AMQP_VERSION));
    if (client->settings.connection_name)
        table_add_string(out, "connection_name", bytes_of_text(client->settings.connection_name));
    size_t nested = table_begin_nested(out, "capabilities", 'F');
    for (size_t i = 0; i < COUNT_OF(capabilities); i++)
        table_add_boolean(out, capabilities[i], true);
    buffer_end_length(out, nested);
    buffer_end_length(out, properties);
}

static const char *mechanism_name(enum uri_mechanism mechanism)
{
    return mechanism == URI_EXTERNAL ? "EXTERNAL" : mechanism == URI_PLAIN ? "PLAIN" : "AMQPLAIN";
}

static bool lists(struct bytes words, const char *wanted)
{
    for (size_t start = 0, end = 0; end <= words.size; end++) {
        if (end < words.size && words.data[end] != ' ')
            continue;
        if (bytes_are(bytes_at(words.data + start, end - start), wanted))
            return true;
        start = end + 1;
    }
    return false;
}

/* If the broker offers none of the URI's, it is left to refuse one in its own words. */
static enum uri_mechanism choose_mechanism(const struct uri *uri, struct bytes offered)
{
    static const enum uri_mechanism preferred[] = {URI_EXTERNAL, URI_PLAIN, URI_AMQPLAIN};
    if (uri_is_local(uri))
        return URI_EXTERNAL;
    for (size_t i = 0; i < COUNT_OF(preferred); i++)
        if (uri->mechanisms & preferred[i] && lists(offered, mechanism_name(preferred[i])))
            return preferred[i];
    return uri->mechanisms & URI_EXTERNAL ? URI_EXTERNAL : URI_PLAIN;
}

static void add_login(struct buffer *out, const struct uri *uri, enum uri_mechanism mechanism)
{
    struct bytes user = bytes_of_text(uri->user ? uri->user : "guest");
    struct bytes password = bytes_of_text(uri->password ? uri->password : "guest");
    buffer_add_short_string(out, bytes_of_text(mechanism_name(mechanism)));
    size_t response = buffer_begin_length(out);
    if (mechanism == URI_PLAIN) {
        buffer_add_u8(out, 0);
        buffer_add(out, user);
        buffer_add_u8(out, 0);
        buffer_add(out, password);
    } else if (mechanism == URI_AMQPLAIN) {
        table_add_string(out, "LOGIN", user);
        table_add_string(out, "PASSWORD", password);
    }
    buffer_end_length(out, response);
}

static bool on_start(struct amqp_client *client, struct bytes fields)
{
    struct bytes version, properties, mechanisms;
    if (!take_bytes(&fields, 2, &version) || !take_long_string(&fields, &properties) ||
        !take_long_string(&fields, &mechanisms) ||
        table_check(properties, PROPERTIES_DEPTH) != TABLE_VALID)
        return false;
    client->status.server_properties = bytes_copy(properties);
    struct buffer method = {0};
    buffer_add_u32(&method, AMQP_CONNECTION_START_OK_METHOD);
    add_client_properties(client, &method);
    add_login(&method, client->status.uri, choose_mechanism(client->status.uri, mechanisms));
    buffer_add_short_string(&method, BYTES("en_US"));
    bytes_put(frame_add(client_output(client), FRAME_METHOD, 0, method.size),
              buffer_bytes(&method));
    buffer_free(&method);
    client->step = AWAITS_TUNE;
    return true;
}

/* The least of the limits, where 0 and URI_UNSET are none. */
static int64_t agree(int64_t most, int64_t ours, int64_t theirs)
{
    return lesser(ours > 0 ? lesser(ours, most) : most, theirs ? theirs : most);
}

static uint16_t choose_heartbeat(const struct amqp_client *client, uint16_t proposed)
{
    const struct uri *uri = client->status.uri;
    if (uri_is_local(uri))
        return 0;
    if (uri->heartbeat != URI_UNSET)
        return uri->heartbeat ? (uint16_t)uri->heartbeat : proposed;
    return client->settings.heartbeat_seconds ? client->settings.heartbeat_seconds
                                              : DEFAULT_HEARTBEAT;
}

/* It takes the largest frames that the broker allows, since a header has to fit in one. Both
 * RabbitMQ and we allow a payload of frame_max, with the envelope on top. */
static bool on_tune(struct amqp_client *client, struct bytes fields)
{
    const struct uri *uri = client->status.uri;
    if (fields.size != 8)
        return false;
    client->channel_max = (uint16_t)agree(UINT16_MAX, uri->channel_max, read_u16(fields.data));
    client->frame_max = (uint32_t)greater(
        agree(CLIENT_HEADER_MAX, uri->frame_max, read_u32(fields.data + 2)), AMQP_FRAME_MIN_SIZE);
    client->header_max = client->frame_max;
    if (table_has_capability(client->status.server_properties, CAPABILITY_LARGE_HEADERS))
        client->header_max = (size_t)greater(client->frame_max, LARGE_HEADER_MAX);
    uint16_t heartbeat = choose_heartbeat(client, read_u16(fields.data + 6));
    client->heartbeat_ms = 1000L * heartbeat;
    frame_add_method(
        client_output(client), 0, AMQP_CONNECTION_TUNE_OK_METHOD,
        &(amqp_connection_tune_ok_t){client->channel_max, client->frame_max, heartbeat});
    frame_add_method(client_output(client), 0, AMQP_CONNECTION_OPEN_METHOD,
                     &(amqp_connection_open_t){.virtual_host = amqp_cstring_bytes(uri_vhost(uri))});
    client->step = AWAITS_OPEN_OK;
    return true;
}

static bool on_open_ok(struct amqp_client *client)
{
    client->step = HANDSHAKE_DONE;
    client->failures = 0;
    client->status.state = CLIENT_OPEN;
    client->status.openings++;
    alarm_set_at_once(&client->alarm);
    client_notify(client, CLIENT_OPENED);
    return true;
}

static bool on_blocked(struct amqp_client *client, struct bytes fields)
{
    struct bytes reason;
    if (!take_short_string(&fields, &reason))
        return false;
    problem_set(&client->status.cause, "%.*s", PRINT_BYTES(reason));
    if (!*client->status.cause.text)
        problem_set(&client->status.cause, "it gave no reason");
    client->status.is_blocked = true;
    client_notify(client, CLIENT_BLOCKED);
    return true;
}

static bool on_close(struct amqp_client *client, struct bytes fields)
{
    struct reply reply;
    if (!take_reply(&fields, &reply))
        return false;
    frame_add_method(client_output(client), 0, AMQP_CONNECTION_CLOSE_OK_METHOD,
                     &(amqp_connection_close_ok_t){0});
    client->transport->write(client->transport, output_seal(&client->output));
    client->status.close_code = reply.code;
    client_lose(client, "%.*s", PRINT_BYTES(reply.text));
    if (!*client->status.cause.text)
        problem_set(&client->status.cause, "it closed the connection with code %u", reply.code);
    return true;
}

bool control_take_frame(struct amqp_client *client, struct frame frame)
{
    uint32_t method = frame_method_id(frame);
    if (!method)
        return frame.type == FRAME_HEARTBEAT;
    struct bytes fields = bytes_after(frame.payload, sizeof method);
    switch (method) {
    case AMQP_CONNECTION_START_METHOD:
        return client->step == AWAITS_START && on_start(client, fields);
    case AMQP_CONNECTION_TUNE_METHOD:
        return client->step == AWAITS_TUNE && on_tune(client, fields);
    case AMQP_CONNECTION_OPEN_OK_METHOD:
        return client->step == AWAITS_OPEN_OK && on_open_ok(client);
    case AMQP_CONNECTION_BLOCKED_METHOD:
        return on_blocked(client, fields);
    case AMQP_CONNECTION_UNBLOCKED_METHOD:
        client->status.is_blocked = false;
        client_notify(client, CLIENT_UNBLOCKED);
        return true;
    case AMQP_CONNECTION_CLOSE_METHOD:
        return on_close(client, fields);
    case AMQP_CONNECTION_CLOSE_OK_METHOD:
        client_lose(client, "the connection was closed");
        return true;
    default:
        return false;
    }
}
