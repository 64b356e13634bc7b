/* The record of a message's deaths, in the headers that RabbitMQ writes. */
#pragma once

#include "broker/queue/entry.h"

const char *death_reason_name(enum death_reason reason);

/* The message as it goes to the queue's dead-letter exchange: a new reference. */
struct message *death_record(const struct message *message, const struct queue *queue,
                             enum death_reason reason);

/* A dead letter with the exchange and routing key of its newest x-death record, as a new reference.
 * `queue_name` is then that record's queue, within `dead_letter`. NULL if there is no such record.
 */
struct message *death_undo(const struct message *dead_letter, struct bytes *queue_name);

/* Adds the notes by which a message that comes from another broker's queue of that name goes on
 * with its x-death header, unless that can only have been a publisher's. */
void death_adopt_history(struct buffer *notes, struct bytes routing_key,
                         const struct properties *properties, struct bytes queue_name);

/* Whether a dead letter has been in that queue before, and no client has rejected it since. */
bool death_closes_cycle(const struct message *dead_letter, struct bytes queue_name);
