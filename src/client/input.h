/* Cuts what a client reads into frames. */
#pragma once

#include "client/state.h"

void input_receive(struct amqp_client *client, struct bytes input);
