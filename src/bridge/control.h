/* Channel 0 of a peer: the handshake, blocking and closing. */
#pragma once

#include "bridge/peer.h"

void control_handle(struct peer *peer, struct frame frame);
