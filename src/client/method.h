/* Methods as a client writes and reads them. */
#pragma once

#include "amqp/method.h"
#include "base/buffer.h"

/* The fields of connection.close, channel.close and basic.return begin alike. */
struct reply {
    uint16_t code;
    struct bytes text;
};

bool take_reply(struct bytes *fields, struct reply *reply);
bool reply_mentions(const struct reply *reply, const char *text);

/* The fields of queue.declare-ok. */
struct declared_queue {
    struct bytes name;
    uint32_t messages, consumers;
};

bool read_declared_queue(struct bytes fields, struct declared_queue *queue);

/* Adds the payload of a method frame. `fields` is rabbitmq-c's struct, whose names have at most
 * 255 bytes. If `arguments` has entries, they take the place of the struct's last field, which must
 * be an empty table. */
void method_encode(struct buffer *out, uint32_t method, const void *fields, struct bytes arguments);
