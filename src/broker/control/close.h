/* Ends consumers, sessions and clients, with the queues that last only as long as they do. */
#pragma once

#include "broker/session/consumer.h"

/* Its unacked messages stay with the session. May delete an auto-delete queue. */
void consumer_cancel(struct consumer *consumer);

/* Cancels its consumers and requeues what it holds. No event names it afterwards. */
void session_close(struct session *session);

/* Deletes its exclusive queues. Its sessions must be closed. */
void client_end(struct client *client);
