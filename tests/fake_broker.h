/* The far end of a client's transport, which a test speaks for. It answers the handshake and each
 * method that has a plain answer, and writes down what it hears. */
#pragma once

#include "client/channel.h"
#include "client/client.h"

struct fake_broker {
    struct transport transport;
    struct transport_user user;
    struct amqp_client *client;
    bool is_dialled, is_open, is_reading;
    unsigned dials;
    uint16_t channel;   /* the last that was opened */
    uint32_t ready;     /* what it says that a queue holds */
    uint64_t delivered; /* the last tag */
    struct buffer unread, unsent;
    struct buffer heard; /* such as "consume ack:2 ", or a published body and a space */
};

/* Makes its client too, with `uri_count` local URIs. */
void fake_broker_init(struct fake_broker *broker, struct event_base *base, size_t uri_count);
void fake_broker_free(struct fake_broker *broker);

/* Passes on what each side has to say, and returns whether there was anything. */
bool fake_broker_step(struct fake_broker *broker);

/* On the last channel. */
void fake_broker_send(struct fake_broker *broker, uint32_t method, const void *fields);
void fake_broker_deliver(struct fake_broker *broker, struct bytes properties, const char *body);

/* What it has heard since the last call, until the next. */
const char *fake_broker_heard(struct fake_broker *broker);
