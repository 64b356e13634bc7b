/* What amq.rabbitmq.event says of logins, connections and channels. These do nothing while no
 * events are wanted. */
#pragma once

#include "amqp/connection.h"

struct session;

void audit_login(const struct connection *connection, bool is_accepted);

/* Its client must be open. */
void audit_connection(const struct connection *connection, const char *key);

void audit_channel(const struct session *session, const char *key);
