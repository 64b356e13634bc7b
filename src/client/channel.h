/* A channel of a client. It lasts no longer than the connection on which it was opened. */
#pragma once

#include "amqp/frame.h"
#include "client/message.h"
#include "client/method.h"

struct amqp_client;
struct client_channel;

struct client_channel_calls {
    /* Each method without content, but for those that open and close the channel. False, for one
     * that is malformed, drops the connection. */
    bool (*method)(void *context, uint32_t method, struct bytes fields);

    /* Takes over the message. Optional, if none can come. */
    void (*message)(void *context, struct client_message *message);

    /* The channel is gone, and freed. `reply` is the broker's, or NULL if the connection ended. */
    void (*closed)(void *context, const struct reply *reply);
};

/* Methods may be sent at once. NULL if the client is not open, or has channel_max channels.
 * Borrows `calls`. */
struct client_channel *client_channel_open(struct amqp_client *client,
                                           const struct client_channel_calls *calls, void *context);

/* The caller hears nothing more, and uses the channel no more. Accepts NULL. */
void client_channel_close(struct client_channel *channel);

/* See method_encode. */
void client_send(struct client_channel *channel, uint32_t method, const void *fields);
void client_send_with(struct client_channel *channel, uint32_t method, const void *fields,
                      struct bytes arguments);
void client_send_encoded(struct client_channel *channel, struct bytes payload);

/* False, with nothing sent, if the broker takes no header frame as large as `properties` need. */
bool client_publish(struct client_channel *channel, const amqp_basic_publish_t *publish,
                    struct bytes properties, struct bytes body);

/* For src/client alone. */

/* False for a frame that is malformed or out of place. */
bool channels_take_frame(struct amqp_client *client, struct frame frame);

/* Frees all, after the connection has ended, and tells their users unless the client is unwanted.
 */
void channels_end(struct amqp_client *client);
