/* Channel 0 of a client: the handshake, blocking and closing. */
#pragma once

#include "client/state.h"

/* False for a frame that is malformed or out of place. */
bool control_take_frame(struct amqp_client *client, struct frame frame);
