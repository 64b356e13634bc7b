/* Moves one queue's messages, with their origins, or copies one stream. It never gives up: what
 * goes wrong is tried again, and shows among the remains. */
#pragma once

#include "cli/migrate/survey.h"
#include "client/client.h"

struct queue_move;

/* `queue` is as the source's API lists it, here and below. Borrows the rest. */
struct queue_move *queue_move_create(struct amqp_client *const clients[SIDE_COUNT],
                                     const json_t *queue,
                                     const struct migration_settings *settings);
void queue_move_free(struct queue_move *move);

/* Follows the queue's settings. False if it has been declared anew as another kind. */
bool queue_move_update(struct queue_move *move, const json_t *queue);

/* Due several times a second. */
void queue_move_review(struct queue_move *move);

void queue_move_stop(struct queue_move *move);
bool queue_move_has_stopped(const struct queue_move *move);

uint64_t queue_move_total(const struct queue_move *move);

/* Adds a row unless nothing is left, by the API and by the source's own answers over AMQP. A queue
 * that `is_fed_by_rounds` gets the source's events, so only a backlog counts there. */
void queue_move_add_remains(const struct queue_move *move, const json_t *queue,
                            bool is_fed_by_rounds, json_t *rows);

/* Whether the source has been asked about the queue since `time`, and has answered. */
bool queue_move_is_counted_since(const struct queue_move *move, int64_t time);
