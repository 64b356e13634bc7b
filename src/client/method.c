#include "client/method.h"

#include <stdlib.h>

enum { FIELDS_MAX = 2048 };

bool take_reply(struct bytes *fields, struct reply *reply)
{
    struct bytes code;
    if (!take_bytes(fields, sizeof reply->code, &code))
        return false;
    reply->code = read_u16(code.data);
    return take_short_string(fields, &reply->text);
}

bool read_declared_queue(struct bytes fields, struct declared_queue *queue)
{
    if (!take_short_string(&fields, &queue->name) || fields.size != 2 * sizeof(uint32_t))
        return false;
    queue->messages = read_u32(fields.data);
    queue->consumers = read_u32(fields.data + sizeof(uint32_t));
    return true;
}

void method_encode(struct buffer *out, uint32_t method, const void *fields, struct bytes arguments)
{
    buffer_add_u32(out, method);
    int size = amqp_encode_method(method, (void *)fields,
                                  (amqp_bytes_t){FIELDS_MAX, buffer_reserve(out, FIELDS_MAX)});
    if (size < 0)
        abort();
    out->size += (size_t)size;
    if (arguments.size) {
        out->size -= sizeof(uint32_t);
        buffer_add_long_string(out, arguments);
    }
}

bool reply_mentions(const struct reply *reply, const char *text)
{
    return memmem(reply->text.data, reply->text.size, text, strlen(text));
}
