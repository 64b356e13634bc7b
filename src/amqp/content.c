#include "amqp/content.h"

#include <inttypes.h>

void content_begin(struct content *content, const amqp_basic_publish_t *method)
{
    content->state = EXPECTS_HEADER;
    content->flags = (struct publish_flags){method->mandatory, method->immediate};
    content->route.size = 0;
    buffer_add_short_string(&content->route, from_amqp(method->exchange));
    buffer_add_short_string(&content->route, from_amqp(method->routing_key));
}

static struct outcome check_properties(struct bytes encoded, unsigned table_depth)
{
    struct properties properties;
    if (!properties_parse(encoded, &properties))
        return refuse(REPLY_FRAME_ERROR, "cannot decode <<the message's properties>>");
    enum table_fault fault =
        table_check(properties_get(&properties, PROPERTY_HEADERS), table_depth);
    if (!fault)
        return DONE;
    return refuse(fault == TABLE_UNKNOWN_TAG ? REPLY_INTERNAL_ERROR : REPLY_FRAME_ERROR,
                  "cannot decode the message's headers: %s", table_fault_text(fault));
}

static struct outcome take_header(struct content *content, struct broker *broker,
                                  struct frame frame)
{
    if (frame.type != FRAME_HEADER)
        return refuse(REPLY_UNEXPECTED_FRAME,
                      "expected content header for class 60, got non content header frame instead");
    struct bytes prefix;
    if (!take_bytes(&frame.payload, CONTENT_PREFIX_SIZE, &prefix))
        return refuse(REPLY_FRAME_ERROR, "cannot decode <<the content header is cut short>>");
    if (read_u16(prefix.data) != BASIC_CLASS)
        return refuse(REPLY_UNEXPECTED_FRAME,
                      "expected content header for class 60, got one for class %u instead",
                      read_u16(prefix.data));
    TRY(check_properties(frame.payload, broker->limits.table_depth));
    uint64_t size = read_u64(prefix.data + 4);
    if (size > broker->limits.message_size)
        return refuse(REPLY_PRECONDITION_FAILED,
                      "message size %" PRIu64 " is larger than configured max size %zu", size,
                      broker->limits.message_size);

    struct envelope envelope = {.notes = NO_BYTES, .properties = frame.payload};
    struct bytes route = buffer_bytes(&content->route);
    take_short_string(&route, &envelope.exchange);
    take_short_string(&route, &envelope.routing_key);
    content->message = message_create(&broker->meter, &envelope, size);
    content->received = 0;
    content->state = EXPECTS_BODY;
    return DONE;
}

static struct outcome take_body(struct content *content, struct frame frame)
{
    if (frame.type != FRAME_BODY)
        return refuse(REPLY_UNEXPECTED_FRAME,
                      "expected content body, got non content body frame instead");
    if (frame.payload.size > content->message->body_size - content->received)
        return refuse(REPLY_UNEXPECTED_FRAME, "the body is longer than its header declared");
    bytes_put(message_body_space(content->message) + content->received, frame.payload);
    content->received += frame.payload.size;
    return DONE;
}

struct outcome content_continue(struct channel *channel, struct frame frame)
{
    struct content *content = &channel->content;
    TRY(content->state == EXPECTS_HEADER ? take_header(content, channel->session->broker, frame)
                                         : take_body(content, frame));
    if (content->received < content->message->body_size)
        return DONE;
    content->state = CONTENT_COMPLETE;
    return content_publish(channel);
}

struct outcome content_publish(struct channel *channel)
{
    struct content *content = &channel->content;
    TRY(publish(channel->session, content->message, content->flags));
    content->followed_empty_body = content->received == 0;
    content->state = EXPECTS_METHOD;
    message_release(content->message);
    content->message = NULL;
    return DONE;
}

bool content_tolerates(struct content *content, struct frame frame)
{
    bool tolerated =
        content->followed_empty_body && frame.type == FRAME_BODY && frame.payload.size == 0;
    content->followed_empty_body = false;
    return tolerated;
}

void content_free(struct content *content)
{
    message_release(content->message);
    buffer_free(&content->route);
    *content = (struct content){0};
}
