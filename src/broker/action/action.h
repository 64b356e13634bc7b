/* Removes chosen messages from anywhere in a queue, moves them to others, or replays those that are
 * done: docs/messages.md. Until an action has ended, its source delivers and drops nothing, and
 * later actions on it wait.
 */
#pragma once

#include "broker/action/verb.h"
#include "broker/queue/queue.h"

struct action_order {
    enum action_verb verb;
    struct queue *source;
    json_t *body;        /* the filter, `all` and `to` */
    const char *request; /* the id of a request from SQL, which gets the report; or NULL */
    action_done_fn *done;
    void *context;
};

/* Borrows all of `order`, and checks no permission. After a refusal, `done` is not called. */
struct outcome action_start(const struct action_order *order);

/* Whether an action for that request from SQL has begun, and not ended. */
bool action_is_under_way(const struct broker *broker, const char *request);

/* Ends the actions on a queue that has been destroyed, but for one that the store has. */
void actions_note_gone(struct queue *queue);
