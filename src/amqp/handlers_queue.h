/* The handlers of the queue class. handlers.h says what a handler must keep to. */
#pragma once

#include "amqp/channel.h"

/* An empty name stands for the queue last declared on the channel. */
struct outcome find_queue_on(const struct channel *channel, amqp_bytes_t given,
                             struct queue **queue);

struct outcome on_queue_declare(struct channel *channel, const struct method *method);
struct outcome on_queue_bind(struct channel *channel, const struct method *method);
struct outcome on_queue_unbind(struct channel *channel, const struct method *method);
struct outcome on_queue_purge(struct channel *channel, const struct method *method);
struct outcome on_queue_delete(struct channel *channel, const struct method *method);
