/* Replays PgQue's dead letters of a durable queue, a thousand to a transaction. The store gets the
 * queue's room with each, and publishers to a queue with a length limit wait until what it sent has
 * been counted. So nothing is pushed out. */
#pragma once

#include "broker/action/action.h"

#define LETTER_REPLAY_VERB "replay_dead_letters"
#define LETTERS_BODY_RULE "the body is {\"all\": true} or {\"ids\": [1, 2]}"

/* `body` has `ids` or `all`, and may have `to`. `request` is the id of a request from SQL, which
 * gets the report, or NULL. The report has `replayed`, and `left`, `error` and `reason` if any
 * stayed. After a refusal, `done` is not called. Borrows all, and checks no permission. */
struct outcome letter_replay_start(struct queue *queue, json_t *body, const char *request,
                                   action_done_fn *done, void *context);

bool letter_replay_is_under_way(const struct broker *broker, const char *request);

/* Whether `body` has either `ids` or `all`, and besides that only so many keys. All must be asked
 * for in so many words, or a mistyped key would take everything. */
bool letters_are_named(const json_t *body, size_t other_keys);
