/* What an action can do, and how it tells what it did. */
#pragma once

#include <jansson.h>

enum action_verb { ACTION_REMOVE, ACTION_MOVE, ACTION_RETURN, ACTION_REPLAY, ACTION_VERB_COUNT };

extern const char *const action_names[ACTION_VERB_COUNT];

/* Borrows `report`. That has a count named after the verb, `left` with the messages that stayed and
 * why, and `error` if a target had no room. It is NULL if `failure` says why the action is not
 * known to have happened. Never called from inside action_start. */
typedef void action_done_fn(void *context, json_t *report, const char *failure);
