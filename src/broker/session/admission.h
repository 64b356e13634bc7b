/* Holds AMQP connections and their channels to the limits of their vhost and user. A lowered limit
 * closes nothing, and calls of the HTTP API are not counted. */
#pragma once

#include "broker/auth/user.h"
#include "broker/session/client.h"

/* Whether there is room for one more. */
struct outcome admission_check_connection(const struct vhost *vhost, const struct user *user);
struct outcome admission_check_channel(const struct client *client);

/* Counts a client that has no session yet, and its sessions, until they close. */
void admission_count(struct client *client);

/* For client_end, session_open and session_close. They pass over a client that is not counted. */
void admission_end(struct client *client);
void admission_add_channels(const struct client *client, int count);
