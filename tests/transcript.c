#include "transcript.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdarg.h>

#include "amqp/frame.h"
#include "amqp/method.h"
#include "codec/properties.h"

__attribute__((format(printf, 2, 3))) static void note(struct test_client *client,
                                                       const char *format, ...)
{
    char phrase[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(phrase, sizeof phrase, format, arguments);
    va_end(arguments);
    if (client->heard.size)
        buffer_add(&client->heard, BYTES(", "));
    buffer_add(&client->heard, bytes_of_text(phrase));
}

/* AMQP_BASIC_QOS_OK_METHOD becomes basic.qos-ok. */
static void note_name(struct test_client *client, uint32_t id)
{
    char *name = format_text("%s", amqp_method_name(id) + strlen("AMQP_"));
    *strrchr(name, '_') = '\0';
    *strchr(name, '_') = '.';
    for (char *at = name; *at; at++)
        *at = (char)(*at == '_' ? '-' : tolower(*at));
    note(client, "%s", name);
    free(name);
}

static void note_method(struct test_client *client, uint32_t id, const void *fields)
{
    const amqp_basic_deliver_t *deliver = fields;
    const amqp_basic_ack_t *confirm = fields;
    const amqp_channel_close_t *close = fields;
    client->redelivered = false;
    switch (id) {
    case AMQP_BASIC_DELIVER_METHOD:
        client->redelivered = deliver->redelivered;
        note(client, "%.*s gets ", PRINT_BYTES(from_amqp(deliver->consumer_tag)));
        break;
    case AMQP_BASIC_GET_OK_METHOD:
        client->redelivered = ((const amqp_basic_get_ok_t *)fields)->redelivered;
        note(client, "got ");
        break;
    case AMQP_BASIC_RETURN_METHOD:
        note(client, "returned ");
        break;
    case AMQP_BASIC_ACK_METHOD:
    case AMQP_BASIC_NACK_METHOD:
        note(client, "%s %s%" PRIu64, id == AMQP_BASIC_ACK_METHOD ? "ack" : "nack",
             confirm->multiple ? "up to " : "", confirm->delivery_tag);
        break;
    case AMQP_QUEUE_DECLARE_OK_METHOD:
        note(client, "ready %u", ((const amqp_queue_declare_ok_t *)fields)->message_count);
        break;
    case AMQP_QUEUE_PURGE_OK_METHOD:
        note(client, "purged %u", ((const amqp_queue_purge_ok_t *)fields)->message_count);
        break;
    case AMQP_CHANNEL_CLOSE_METHOD:
    case AMQP_CONNECTION_CLOSE_METHOD:
        note(client, "%s closed %u %.*s",
             id == AMQP_CHANNEL_CLOSE_METHOD ? "channel" : "connection", close->reply_code,
             PRINT_BYTES(from_amqp(close->reply_text)));
        break;
    default:
        note_name(client, id);
    }
}

static void take_method(struct test_client *client, struct frame frame)
{
    amqp_pool_t pool;
    void *fields;
    uint32_t id = frame_method_id(frame);
    init_amqp_pool(&pool, 1024);
    EXPECT_NUMBER(client->body_left, 0);
    if (EXPECT(amqp_decode_method(id, &pool, to_amqp(bytes_after(frame.payload, 4)), &fields) == 0))
        note_method(client, id, fields);
    empty_amqp_pool(&pool);
}

static void take_header(struct test_client *client, struct bytes payload)
{
    struct properties properties;
    EXPECT(properties_parse(bytes_after(payload, CONTENT_PREFIX_SIZE), &properties));
    client->headers.size = 0;
    buffer_add(&client->headers, properties_get(&properties, PROPERTY_HEADERS));
    client->body_left = read_u64(payload.data + 4);
    client->at_start_of_body = true;
}

static void take_body(struct test_client *client, struct bytes payload)
{
    size_t shown = client->at_start_of_body ? strnlen((const char *)payload.data, payload.size) : 0;
    buffer_add(&client->heard, bytes_at(payload.data, shown));
    client->at_start_of_body = false;
    client->body_left -= payload.size;
    if (client->body_left == 0 && client->redelivered)
        buffer_add_u8(&client->heard, '*');
}

void transcribe(struct test_client *client, struct bytes output)
{
    if (bytes_equal(output, BYTES("AMQP\0\0\x09\x01"))) {
        note(client, "AMQP 0-9-1");
        return;
    }
    while (output.size) {
        struct frame frame = frame_at(output.data);
        struct bytes whole;
        bool is_whole_frame = take_bytes(&output, frame_bytes(frame).size, &whole) &&
                              whole.data[whole.size - 1] == FRAME_END;
        if (!EXPECT(is_whole_frame))
            return;
        if (frame.type == FRAME_METHOD)
            take_method(client, frame);
        else if (frame.type == FRAME_HEADER)
            take_header(client, frame.payload);
        else if (frame.type == FRAME_BODY)
            take_body(client, frame.payload);
        else
            note(client, "heartbeat");
    }
}

const char *heard(struct test_client *client)
{
    buffer_add_u8(&client->heard, '\0');
    buffer_free(&client->last_text);
    client->last_text = client->heard;
    client->heard = (struct buffer){0};
    return (const char *)client->last_text.data;
}
