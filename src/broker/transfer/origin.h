/* The broker's side of codec/origin.h: who may publish with an origin, and what is published. */
#pragma once

#include "broker/session/session.h"

struct queue;

/* Gives a new reference to the message as it was at its source. `properties` are those of `sent`,
 * and `queue` is the one that it names, or NULL. */
struct outcome origin_restore(const struct client *client, const struct queue *queue,
                              const struct message *sent, struct properties properties,
                              struct message **restored);

/* Gives the message to return for a query, once all that was published to the queue before it has
 * its offsets. */
struct outcome origin_answer_query(struct session *session, const struct message *query,
                                   struct message **answer);
