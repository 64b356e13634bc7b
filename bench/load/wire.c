#include "wire.h"

#include "base.h"
#include "message.h"
#include "options.h"
#include "session.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    FRAME_HEAD = 7,
    FRAME_OVERHEAD = 8,
    PAYLOAD_MAX = FRAME_MAX - FRAME_OVERHEAD,
    METHOD_HEAD = 4,
    CONTENT_HEAD = 12,
    FLUSH_AT = 32768,
};

struct wire {
    int fd;
    size_t read_at, read_end, pending;
    amqp_pool_t pool;
    uint8_t *body;
    uint8_t reply_to[UINT8_MAX];
    uint8_t input[8 * FRAME_MAX], output[FLUSH_AT + 2 * FRAME_MAX];
};

struct frame {
    uint8_t type, *payload;
    size_t size;
};

uint64_t read_big_endian(const uint8_t *bytes, int size)
{
    uint64_t number = 0;
    for (int i = 0; i < size; i++)
        number = number << 8 | bytes[i];
    return number;
}

static void write_big_endian(uint8_t *bytes, int size, uint64_t number)
{
    for (int i = size - 1; i >= 0; i--, number >>= 8)
        bytes[i] = number;
}

struct wire *wire_new(amqp_connection_state_t session)
{
    struct wire *wire = allocate(1, sizeof *wire);
    wire->fd = session_detach(session);
    wire->body = allocate(options.size, 1);
    init_amqp_pool(&wire->pool, 4096);
    return wire;
}

void wire_flush(struct wire *wire)
{
    for (size_t at = 0; at < wire->pending;) {
        ssize_t sent = send(wire->fd, wire->output + at, wire->pending - at, MSG_NOSIGNAL);
        if (sent < 0)
            die("the broker stopped reading: %s", strerror(errno));
        at += sent;
    }
    wire->pending = 0;
}

/* Returns room for a payload of up to PAYLOAD_MAX bytes. */
static uint8_t *begin_frame(struct wire *wire)
{
    if (wire->pending + FRAME_MAX > sizeof wire->output)
        wire_flush(wire);
    return wire->output + wire->pending + FRAME_HEAD;
}

static void end_frame(struct wire *wire, uint8_t type, int channel, size_t size)
{
    uint8_t *frame = wire->output + wire->pending;
    frame[0] = type;
    write_big_endian(frame + 1, 2, channel);
    write_big_endian(frame + 3, 4, size);
    frame[FRAME_HEAD + size] = AMQP_FRAME_END;
    wire->pending += size + FRAME_OVERHEAD;
}

void wire_send(struct wire *wire, amqp_method_number_t id, void *fields)
{
    uint8_t *payload = begin_frame(wire);
    write_big_endian(payload, METHOD_HEAD, id);
    int size = amqp_encode_method(id, fields,
                                  (amqp_bytes_t){PAYLOAD_MAX - METHOD_HEAD, payload + METHOD_HEAD});
    if (size < 0)
        die("cannot encode %s", amqp_method_name(id));
    end_frame(wire, AMQP_FRAME_METHOD, id == AMQP_CONNECTION_CLOSE_METHOD ? 0 : 1,
              METHOD_HEAD + size);
}

static void send_header(struct wire *wire, amqp_bytes_t reply_to)
{
    amqp_basic_properties_t properties = {
        ._flags = AMQP_BASIC_DELIVERY_MODE_FLAG | (reply_to.len ? AMQP_BASIC_REPLY_TO_FLAG : 0),
        .delivery_mode = AMQP_DELIVERY_PERSISTENT,
        .reply_to = reply_to,
    };
    char id[32];
    if (options.ids) {
        properties._flags |= AMQP_BASIC_MESSAGE_ID_FLAG;
        properties.message_id =
            (amqp_bytes_t){snprintf(id, sizeof id, "%08lx-%08lx", random(), random()), id};
    }
    uint8_t *payload = begin_frame(wire);
    write_big_endian(payload, 4, AMQP_BASIC_CLASS << 16);
    write_big_endian(payload + 4, 8, options.size);
    int size =
        amqp_encode_properties(AMQP_BASIC_CLASS, &properties,
                               (amqp_bytes_t){PAYLOAD_MAX - CONTENT_HEAD, payload + CONTENT_HEAD});
    if (size < 0)
        die("cannot encode properties");
    end_frame(wire, AMQP_FRAME_HEADER, 1, CONTENT_HEAD + size);
}

void wire_publish(struct wire *wire, amqp_bytes_t exchange, amqp_bytes_t key, amqp_bytes_t reply_to,
                  const uint8_t *body)
{
    wire_send(wire, AMQP_BASIC_PUBLISH_METHOD,
              &(amqp_basic_publish_t){.exchange = exchange, .routing_key = key});
    send_header(wire, reply_to);
    for (long at = 0; at < options.size; at += PAYLOAD_MAX) {
        size_t size = options.size - at < PAYLOAD_MAX ? options.size - at : PAYLOAD_MAX;
        memcpy(begin_frame(wire), body + at, size);
        end_frame(wire, AMQP_FRAME_BODY, 1, size);
    }
    if (wire->pending > FLUSH_AT)
        wire_flush(wire);
}

void wire_consume(struct wire *wire, amqp_bytes_t queue, long number, bool nowait,
                  amqp_table_t arguments)
{
    uint8_t tag[NUMBER_SIZE];
    number_write(tag, number);
    wire_send(wire, AMQP_BASIC_CONSUME_METHOD,
              &(amqp_basic_consume_t){.queue = queue,
                                      .consumer_tag = {sizeof tag, tag},
                                      .nowait = nowait,
                                      .arguments = arguments});
}

void wire_cancel(struct wire *wire, long number)
{
    uint8_t tag[NUMBER_SIZE];
    number_write(tag, number);
    wire_send(wire, AMQP_BASIC_CANCEL_METHOD,
              &(amqp_basic_cancel_t){.consumer_tag = {sizeof tag, tag}});
    method_expect(wire_read(wire), AMQP_BASIC_CANCEL_OK_METHOD);
}

void wire_ack(struct wire *wire, uint64_t tag)
{
    wire_send(wire, AMQP_BASIC_ACK_METHOD, &(amqp_basic_ack_t){.delivery_tag = tag});
}

bool wire_wait(struct wire *wire, int64_t deadline_ns)
{
    wire_flush(wire);
    struct timespec timeout = time_until(deadline_ns);
    return wire->read_at < wire->read_end ||
           ppoll(&(struct pollfd){.fd = wire->fd, .events = POLLIN}, 1, &timeout, NULL) > 0;
}

/* Returns the unread input, once there are `size` bytes of it. */
static uint8_t *need(struct wire *wire, size_t size)
{
    while (wire->read_end - wire->read_at < size) {
        wire->read_end -= wire->read_at;
        memmove(wire->input, wire->input + wire->read_at, wire->read_end);
        wire->read_at = 0;
        wire_flush(wire);
        ssize_t got =
            recv(wire->fd, wire->input + wire->read_end, sizeof wire->input - wire->read_end, 0);
        if (got < 0 && errno == EAGAIN)
            die("a message or a reply is missing after %ld s of silence", options.patience);
        if (got <= 0)
            die("the broker dropped the connection");
        wire->read_end += got;
    }
    return wire->input + wire->read_at;
}

static struct frame read_frame(struct wire *wire, uint8_t type)
{
    struct frame frame;
    do {
        frame.size = read_big_endian(need(wire, FRAME_HEAD) + 3, 4);
        if (frame.size > PAYLOAD_MAX)
            die("the broker sent a frame of %zu bytes", frame.size);
        uint8_t *start = need(wire, frame.size + FRAME_OVERHEAD);
        wire->read_at += frame.size + FRAME_OVERHEAD;
        frame.type = start[0];
        frame.payload = start + FRAME_HEAD;
    } while (frame.type == AMQP_FRAME_HEARTBEAT);
    if (frame.type != type)
        die("expected a frame of type %d, got %d", type, frame.type);
    return frame;
}

struct method wire_read(struct wire *wire)
{
    struct frame frame = read_frame(wire, AMQP_FRAME_METHOD);
    struct method method = {read_big_endian(frame.payload, METHOD_HEAD),
                            frame.payload + METHOD_HEAD};
    if (method.id == AMQP_CHANNEL_CLOSE_METHOD || method.id == AMQP_CONNECTION_CLOSE_METHOD)
        die("the broker closed: %.*s", method.arguments[2], (const char *)method.arguments + 3);
    return method;
}

void method_expect(struct method method, amqp_method_number_t id)
{
    if (method.id != id)
        die("expected %s, got %s", amqp_method_name(id), amqp_method_name(method.id));
}

/* Returns the reply-to property. */
static amqp_bytes_t read_header(struct wire *wire)
{
    struct frame frame = read_frame(wire, AMQP_FRAME_HEADER);
    if (read_big_endian(frame.payload + 4, 8) != (uint64_t)options.size)
        die("a body of another size arrived");
    if (!(read_big_endian(frame.payload + CONTENT_HEAD, 2) & AMQP_BASIC_REPLY_TO_FLAG))
        return amqp_empty_bytes;
    void *decoded;
    recycle_amqp_pool(&wire->pool);
    if (amqp_decode_properties(
            AMQP_BASIC_CLASS, &wire->pool,
            (amqp_bytes_t){frame.size - CONTENT_HEAD, frame.payload + CONTENT_HEAD}, &decoded))
        die("cannot decode properties");
    amqp_bytes_t name = ((amqp_basic_properties_t *)decoded)->reply_to;
    return (amqp_bytes_t){name.len, memcpy(wire->reply_to, name.bytes, name.len)};
}

struct delivery wire_read_delivery(struct wire *wire, struct method deliver)
{
    method_expect(deliver, AMQP_BASIC_DELIVER_METHOD);
    struct delivery delivery = {.queue = number_read(deliver.arguments + 1),
                                .tag = read_big_endian(deliver.arguments + 1 + NUMBER_SIZE, 8),
                                .body = wire->body};
    delivery.reply_to = read_header(wire);
    for (size_t at = 0, size = options.size; at < size;) {
        struct frame frame = read_frame(wire, AMQP_FRAME_BODY);
        if (frame.size > size - at)
            die("a body is longer than its header says");
        if (frame.size == size)
            delivery.body = frame.payload;
        else
            memcpy(wire->body + at, frame.payload, frame.size);
        at += frame.size;
    }
    return delivery;
}

void wire_close(struct wire *wire)
{
    wire_send(wire, AMQP_CHANNEL_CLOSE_METHOD,
              &(amqp_channel_close_t){.reply_code = AMQP_REPLY_SUCCESS});
    method_expect(wire_read(wire), AMQP_CHANNEL_CLOSE_OK_METHOD);
    wire_send(wire, AMQP_CONNECTION_CLOSE_METHOD,
              &(amqp_connection_close_t){.reply_code = AMQP_REPLY_SUCCESS});
    method_expect(wire_read(wire), AMQP_CONNECTION_CLOSE_OK_METHOD);
    close(wire->fd);
    empty_amqp_pool(&wire->pool);
    free(wire->body);
    free(wire);
}
