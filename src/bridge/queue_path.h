/* How a queue's messages reach the target's queue of that name, and no other: with their origin, or
 * else through the default exchange or a fanout exchange. */
#pragma once

#include "bridge/settings.h"
#include "client/client.h"
#include "codec/properties.h"
#include "shovel/shovel.h"

/* Its owner's memory, who sets the first four members. */
struct queue_path {
    const struct bridge_settings *settings;
    struct amqp_client *target;
    const char *queue;
    const char *fanout;

    bool has_fanout;                  /* on the target's present channel; the owner clears it */
    bool is_origin_refused;           /* to the user */
    unsigned opening_without_origins; /* the connection that announced them, and took none */
    bool has_told_of_keys;
};

/* Sets the exchange, the key and the properties. `properties` must not borrow from the publish's
 * space. */
void queue_path_address(struct queue_path *path, struct client_channel *channel,
                        const struct properties *properties, struct shovel_publish *publish);

/* True if the target has refused an origin, and the messages will go on without. */
bool queue_path_falls_back(struct queue_path *path, struct reply refusal);

/* Deletes the fanout exchange. Accepts NULL for the channel. */
void queue_path_clean_up(struct queue_path *path, struct client_channel *channel);
