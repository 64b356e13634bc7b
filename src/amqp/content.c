#include "amqp/content.h"

#include <inttypes.h>

#include "amqp/extensions.h"

/* A body's room grows as it arrives. If each got its declared size at once, those that wait for
 * their turn would spread the heap, and what the others free between them would stay resident. */
enum { FIRST_ROOM = 4096 };

void content_begin(struct channel *channel, const amqp_basic_publish_t *method)
{
    struct content *content = &channel->content;
    uint16_t conditions = channel->connection->orders_publishes ? method->ticket : 0;
    content->state = EXPECTS_HEADER;
    content->flags = (struct publish_flags){method->mandatory, method->immediate,
                                            conditions & UNLESS_PREVIOUS_NACKED,
                                            conditions & UNLESS_PREVIOUS_RETURNED};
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

static struct outcome take_header(struct channel *channel, struct frame frame)
{
    struct content *content = &channel->content;
    struct broker *broker = channel->session->broker;
    struct holding *holding = &channel->connection->holding;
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
    if (holding->declared && holding->declared + size > broker->meter.limit / 2)
        return refuse(REPLY_RESOURCE_ERROR,
                      "messages that arrive at the same time on this connection would take more "
                      "than half of the memory limit");

    struct envelope envelope = {.notes = NO_BYTES, .properties = frame.payload};
    struct bytes route = buffer_bytes(&content->route);
    take_short_string(&route, &envelope.exchange);
    take_short_string(&route, &envelope.routing_key);
    content->room = size < FIRST_ROOM ? size : FIRST_ROOM;
    content->message = message_begin(&broker->meter, &envelope, size, content->room);
    size_t footprint = message_footprint(content->message);
    holding->declared += footprint;
    holding->arrived += footprint - size;
    content->received = 0;
    content->state = EXPECTS_BODY;
    return DONE;
}

static struct outcome take_body(struct channel *channel, struct frame frame)
{
    struct content *content = &channel->content;
    if (frame.type != FRAME_BODY)
        return refuse(REPLY_UNEXPECTED_FRAME,
                      "expected content body, got non content body frame instead");
    if (frame.payload.size > content->message->body_size - content->received)
        return refuse(REPLY_UNEXPECTED_FRAME, "the body is longer than its header declared");
    size_t needed = content->received + frame.payload.size;
    if (needed > content->room) {
        size_t whole = content->message->body_size;
        content->room = 2 * needed < whole ? 2 * needed : whole;
        content->message = message_make_room(content->message, content->room);
    }
    bytes_put(message_body_space(content->message) + content->received, frame.payload);
    content->received += frame.payload.size;
    channel->connection->holding.arrived += frame.payload.size;
    return DONE;
}

static void end_arrival(struct channel *channel)
{
    struct content *content = &channel->content;
    struct holding *holding = &channel->connection->holding;
    size_t footprint = message_footprint(content->message);
    holding->declared -= footprint;
    holding->arrived -= footprint - (content->message->body_size - content->received);
    holding->blocked += footprint;
    content->state = CONTENT_COMPLETE;
}

static void release_message(struct channel *channel)
{
    struct message *message = channel->content.message;
    channel->connection->holding.blocked -= message_footprint(message);
    message_set_metered(message, true);
    message_release(message);
    channel->content.message = NULL;
    channel->content.state = EXPECTS_METHOD;
}

struct outcome content_continue(struct channel *channel, struct frame frame)
{
    struct content *content = &channel->content;
    TRY(content->state == EXPECTS_HEADER ? take_header(channel, frame) : take_body(channel, frame));
    if (content->received < content->message->body_size)
        return DONE;
    end_arrival(channel);
    return content_publish(channel);
}

struct outcome content_publish(struct channel *channel)
{
    struct content *content = &channel->content;
    TRY(publish(channel->session, content->message, content->flags));
    content->followed_empty_body = content->received == 0;
    release_message(channel);
    return DONE;
}

bool content_tolerates(struct content *content, struct frame frame)
{
    bool tolerated =
        content->followed_empty_body && frame.type == FRAME_BODY && frame.payload.size == 0;
    content->followed_empty_body = false;
    return tolerated;
}

void content_free(struct channel *channel)
{
    struct content *content = &channel->content;
    if (content->state == EXPECTS_BODY)
        end_arrival(channel);
    if (content->message)
        release_message(channel);
    buffer_free(&content->route);
    *content = (struct content){0};
}
