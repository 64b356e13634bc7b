/* The way that a message would take, as the management API writes it. */
#pragma once

#include <jansson.h>

#include "broker/exchange/exchange.h"
#include "broker/message.h"

/* Tries the route from `exchange`, and on from each exchange that would delay the message. */
json_t *json_from_route(struct exchange *exchange, const struct message *message);
