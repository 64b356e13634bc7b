#include "bridge/stream/batch.h"

#include <inttypes.h>

#include "bridge/stream/headers.h"

enum { BATCH_BYTES = 1 << 20 };

/* A fanout exchange leads to the stream alone, whatever a message's keys. */
void batch_prepare(struct stream_copy *copy)
{
    amqp_bytes_t fanout = amqp_cstring_bytes(copy->settings.fanout);
    copy->has_fanout = !copy->keeps_offsets;
    if (copy->has_fanout) {
        client_send(copy->writer, AMQP_EXCHANGE_DECLARE_METHOD,
                    &(amqp_exchange_declare_t){.exchange = fanout,
                                               .type = amqp_cstring_bytes("fanout"),
                                               .auto_delete = true});
        client_send(copy->writer, AMQP_QUEUE_BIND_METHOD,
                    &(amqp_queue_bind_t){.queue = amqp_cstring_bytes(copy->settings.name),
                                         .exchange = fanout});
    }
    client_send(copy->writer, AMQP_TX_SELECT_METHOD, &(amqp_tx_select_t){0});
}

void batch_clean_up(struct stream_copy *copy)
{
    if (copy->writer && copy->has_fanout)
        client_send(copy->writer, AMQP_EXCHANGE_DELETE_METHOD,
                    &(amqp_exchange_delete_t){.exchange = amqp_cstring_bytes(copy->settings.fanout),
                                              .nowait = true});
}

static void drop_foreign_user(const struct amqp_client *target, struct properties *properties)
{
    const char *login = client_status(target)->uri->user;
    if (!login || !bytes_are(properties_get(properties, PROPERTY_USER_ID), login))
        properties_unset(properties, PROPERTY_USER_ID);
}

static bool publish(struct stream_copy *copy, const struct client_message *message)
{
    const struct stream_copy_settings *settings = &copy->settings;
    int64_t offset = offset_in_header(message, OFFSET_HEADER);
    struct buffer headers = {0};
    struct buffer encoded = {0};
    struct properties properties =
        properties_of_copy(message, copy->keeps_offsets ? NO_OFFSET : offset, &headers);
    if (settings->drops_user_id)
        drop_foreign_user(settings->target, &properties);
    amqp_basic_publish_t method = {.mandatory = true};
    if (copy->keeps_offsets) {
        struct origin origin = {settings->drops_origin ? NO_BYTES : message->exchange,
                                settings->drops_origin ? bytes_of_text(settings->name)
                                                       : message->routing_key,
                                offset, stream_times_take(&copy->times, offset)};
        origin_wrap(&origin, &properties, &encoded);
        method.exchange = amqp_cstring_bytes(ORIGIN_EXCHANGE);
        method.routing_key = amqp_cstring_bytes(settings->name);
    } else {
        properties_encode(&properties, &encoded);
        method.exchange = amqp_cstring_bytes(settings->fanout);
        method.routing_key = to_amqp(message->routing_key);
    }
    bool is_sent = client_publish(copy->writer, &method, buffer_bytes(&encoded), message->body);
    buffer_free(&headers);
    buffer_free(&encoded);
    return is_sent;
}

bool batch_send(struct stream_copy *copy)
{
    for (size_t size = 0; copy->committing < copy->held.count; copy->committing++) {
        const struct client_message *message = held_at(copy, copy->committing);
        size += message->size;
        if ((copy->committing && size > BATCH_BYTES) || !publish(copy, message))
            break;
    }
    if (!copy->committing)
        return problem_set(&copy->status.cause,
                           "stream %s: the headers at offset %" PRId64
                           " are too large for the target's frames; all before it is copied",
                           copy->settings.name, offset_in_header(held_at(copy, 0), OFFSET_HEADER));
    client_send(copy->writer, AMQP_TX_COMMIT_METHOD, &(amqp_tx_commit_t){0});
    return true;
}

static void free_first(struct stream_copy *copy, size_t count)
{
    for (; count; count--) {
        client_release(copy->settings.source, held_at(copy, 0)->size);
        free(held_at(copy, 0));
        RING_POP(&copy->held, struct client_message *);
    }
    copy->committing = 0;
}

void batch_settle(struct stream_copy *copy)
{
    const struct client_message *last = held_at(copy, copy->committing - 1);
    client_send(copy->reader, AMQP_BASIC_ACK_METHOD,
                &(amqp_basic_ack_t){last->delivery_tag, .multiple = true});
    copy->status.position = offset_in_header(last, OFFSET_HEADER) + 1;
    copy->status.moved += copy->committing;
    free_first(copy, copy->committing);
}

void batch_forget(struct stream_copy *copy)
{
    free_first(copy, copy->held.count);
    ring_free(&copy->held);
}
