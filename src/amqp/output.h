/* Frames that wait for a connection's socket. Small things are copied; large bodies are held by
 * reference. All zero is empty. */
#pragma once

#include <event2/buffer.h>

#include "amqp/frame.h"
#include "broker/message.h"

struct output {
    struct evbuffer *sealed;
    struct buffer open; /* follows `sealed` */
};

void output_free(struct output *output);

static inline size_t output_size(const struct output *output)
{
    return output->open.size + (output->sealed ? evbuffer_get_length(output->sealed) : 0);
}

/* All that is waiting, for the socket to drain. */
struct evbuffer *output_seal(struct output *output);

/* Adds a frame to `out` and returns its payload, for the caller to fill. */
uint8_t *frame_add(struct buffer *out, enum frame_type type, uint16_t channel, size_t size);

/* `fields` is rabbitmq-c's struct for the method, and takes no more than 1 KiB encoded. */
void frame_add_method(struct buffer *out, uint16_t channel, uint32_t method, const void *fields);

void frame_add_header(struct buffer *out, uint16_t channel, struct bytes properties,
                      uint64_t body_size);

/* Adds the header and body frames that follow a method. */
void output_add_content(struct output *output, uint16_t channel, struct bytes properties,
                        struct message *message, size_t frame_max);
