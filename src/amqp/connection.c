#include "amqp/connection.h"

#include "broker/session/consumer.h"

enum { CONGESTED_AT = 512 << 10, CONGESTED_AT_WHEN_TIGHT = 64 << 10, LEAST_CONGESTED_AT = 4 << 10 };

/* A stream has its whole length to send to each consumer, so those that do not read must share a
 * part of the memory limit. */
static size_t congested_at_when_tight(const struct broker *broker)
{
    if (broker->streams.readers == 0)
        return CONGESTED_AT_WHEN_TIGHT;
    int64_t share = (int64_t)(broker->meter.limit / 8 / broker->streams.readers);
    return (size_t)greater(lesser(share, CONGESTED_AT_WHEN_TIGHT), LEAST_CONGESTED_AT);
}

/* Returns how much output makes the connection congested. */
static size_t meter_output(struct connection *connection)
{
    struct meter *meter = &connection->server->broker->meter;
    meter->used -= connection->metered_output;
    connection->metered_output = output_size(&connection->output);
    meter->used += connection->metered_output;
    return memory_is_tight(meter) ? congested_at_when_tight(connection->server->broker)
                                  : CONGESTED_AT;
}

void connection_note_output(struct connection *connection, bool is_delivery)
{
    size_t before = connection->metered_output;
    if (meter_output(connection) <= connection->metered_output)
        connection->client.congested = true;
    if (!is_delivery)
        connection->reply_bytes += connection->metered_output - before;
    connection->has_written = true;
    connection->wake(connection->owner);
}

void connection_output_drained(struct connection *connection)
{
    size_t congested_at = meter_output(connection);
    if (connection->reply_bytes > connection->metered_output)
        connection->reply_bytes = connection->metered_output;
    if (connection->state == CONNECTION_OPEN && connection->client.congested &&
        connection->metered_output < congested_at / 2)
        client_drained(&connection->client);
}

void connection_send(struct connection *connection, uint16_t channel, uint32_t method,
                     const void *fields)
{
    frame_add_method(&connection->output.open, channel, method, fields);
    connection_note_output(connection, false);
}

void connection_send_close(struct connection *connection, uint16_t channel, struct outcome error,
                           uint32_t cause)
{
    amqp_bytes_t text = amqp_cstring_bytes(error.text);
    uint16_t class_id = (uint16_t)(cause >> 16);
    if (channel)
        connection_send(connection, channel, AMQP_CHANNEL_CLOSE_METHOD,
                        &(amqp_channel_close_t){error.code, text, class_id, (uint16_t)cause});
    else
        connection_send(connection, 0, AMQP_CONNECTION_CLOSE_METHOD,
                        &(amqp_connection_close_t){error.code, text, class_id, (uint16_t)cause});
    free(error.text);
}

char *connection_name(const struct connection *connection)
{
    return format_text("%s -> %s", connection->peer.name, connection->peer.our_name);
}

int peer_port_of(const char *address)
{
    return (int)strtol(strrchr(address, ':') + 1, NULL, 10);
}

void connection_count_bytes(struct connection *connection, enum traffic_kind kind, size_t count)
{
    traffic_add(&connection->traffic, connection_clock(connection), kind, count);
    connection->server->broker->ever.traffic[kind] += count;
}
