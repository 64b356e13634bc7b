/* Connections, channels and consumers as the management API shows them. Each result is new. */
#pragma once

#include <jansson.h>

#include "amqp/connection.h"
#include "broker/session/consumer.h"

/* Each is a describe_fn: of a connection's struct client, a struct session and a struct consumer.
 */
json_t *describe_connection(void *client);

/* These are for the sessions of AMQP connections only. */
json_t *describe_channel(void *object);
json_t *describe_consumer(void *object);
