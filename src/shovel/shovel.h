/* Moves the messages of a queue at one broker to another, in their order, with a channel at each.
 * It knows the brokers only as clients, which any number of shovels may share, and logs nothing.
 *
 * A message leaves the source only as its ack mode allows. Whatever is refused is tried again until
 * the owner stops or frees the shovel. Hooks come only from the loop, and may make any call here or
 * in src/client, shovel_free included. */
#pragma once

#include "shovel/settings.h"

struct shovel;

struct shovel *shovel_create(const struct shovel_settings *settings);

/* Closes its channels, so the source takes back what is not acked. Accepts NULL. */
void shovel_free(struct shovel *shovel);

/* Publishes no more, and acks what the target still confirms, so that a later shovel repeats
 * nothing. SHOVEL_ENDED follows, unless a broker is silent: the owner sets the time-out. */
void shovel_stop(struct shovel *shovel);

/* A paused shovel has no consumer. It still moves what it holds. */
void shovel_set_paused(struct shovel *shovel, bool is_paused);

struct shovel_status shovel_status(const struct shovel *shovel);

/* For methods of the owner's, which must have `nowait`. NULL while the target is not ready. */
struct client_channel *shovel_target_channel(const struct shovel *shovel);
