/* An AMQP 0-9-1 connection to a broker, which dials again when it is lost. It runs on a libevent
 * loop and never blocks it. What is sent is written at the end of the loop's turn.
 *
 * Callbacks come only from the loop, never from inside a call of src/client, and may make any such
 * call, client_free included. */
#pragma once

#include <event2/event.h>

#include "client/settings.h"
#include "client/status.h"

struct amqp_client;

/* Begins to dial on the next turn. */
struct amqp_client *client_create(struct event_base *base, const struct client_settings *settings);

/* Drops the connection with nothing more written, once the last watcher has left too. Channels
 * that are still open then are freed, and not told. Accepts NULL. */
void client_free(struct amqp_client *client);

void client_watch(struct amqp_client *client, struct client_watcher *watcher);
void client_unwatch(struct amqp_client *client, struct client_watcher *watcher);

/* Dials no more, and ends once the broker has taken all that was sent, or after a time-out. */
void client_close(struct amqp_client *client);

/* Drops an open connection on the next turn, as if it were lost for that cause. */
void client_reconnect(struct amqp_client *client, const char *cause);

const struct client_status *client_status(const struct amqp_client *client);
struct event_base *client_base(const struct amqp_client *client);

/* NULL between connections. */
struct transport *client_transport(const struct amqp_client *client);

/* Whether the open connection's broker lists that among its capabilities. */
bool client_server_has(const struct amqp_client *client, const char *capability);

/* Whether so much waits to be written that publishers should wait for CLIENT_DRAINED. */
bool client_is_congested(const struct amqp_client *client);

/* Counts memory that is held because of what was read. The client does not read, and forgives
 * silence, while the sum is CLIENT_HELD_MAX or more, or as its client_budget says. So what frees
 * that memory must not depend on this client's input: publish on another. */
void client_hold(struct amqp_client *client, size_t size);
void client_release(struct amqp_client *client, size_t size);
