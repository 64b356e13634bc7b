/* A method handler checks, acts and replies. One that returns NOT_YET must have changed nothing: it
 * is called again with the same method. */
#pragma once

#include "amqp/channel.h"

/* For a method on an open channel. channel.close destroys the channel. */
struct outcome handle_method(struct channel *channel, const struct method *method);

/* An empty name stands for the queue last declared on the channel. */
struct outcome queue_name_on(const struct channel *channel, amqp_bytes_t given, struct bytes *name);
struct outcome find_queue_on(const struct channel *channel, amqp_bytes_t given,
                             struct queue **queue);

struct outcome on_exchange_declare(struct channel *channel, const struct method *method);
struct outcome on_exchange_delete(struct channel *channel, const struct method *method);
struct outcome on_exchange_bind(struct channel *channel, const struct method *method);
struct outcome on_exchange_unbind(struct channel *channel, const struct method *method);

struct outcome on_queue_declare(struct channel *channel, const struct method *method);
struct outcome on_queue_bind(struct channel *channel, const struct method *method);
struct outcome on_queue_unbind(struct channel *channel, const struct method *method);
struct outcome on_queue_purge(struct channel *channel, const struct method *method);
struct outcome on_queue_delete(struct channel *channel, const struct method *method);

struct outcome on_basic_publish(struct channel *channel, const struct method *method);
struct outcome on_basic_ack(struct channel *channel, const struct method *method);
struct outcome on_basic_nack(struct channel *channel, const struct method *method);
struct outcome on_basic_reject(struct channel *channel, const struct method *method);
struct outcome on_basic_qos(struct channel *channel, const struct method *method);
struct outcome on_basic_consume(struct channel *channel, const struct method *method);
struct outcome on_basic_cancel(struct channel *channel, const struct method *method);
struct outcome on_basic_get(struct channel *channel, const struct method *method);
struct outcome on_basic_recover(struct channel *channel, const struct method *method);
struct outcome on_basic_recover_async(struct channel *channel, const struct method *method);
