/* Puts a published message together from its method, header and body frames. */
#pragma once

#include "amqp/channel.h"

void content_begin(struct channel *channel, const amqp_basic_publish_t *method);

/* Takes the frame. NOT_YET if the message is whole and could not be published yet. */
struct outcome content_continue(struct channel *channel, struct frame frame);
struct outcome content_publish(struct channel *channel);

/* Mojo::RabbitMQ::Client follows an empty message with an empty body frame. */
bool content_tolerates(struct content *content, struct frame frame);

void content_free(struct channel *channel);
