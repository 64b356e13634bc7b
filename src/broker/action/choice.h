/* Decides for each message whether it leaves an action's source, and where it goes. */
#pragma once

#include "broker/action/state.h"

/* Gives up all that was chosen, and the room that it took in the targets. */
void choice_clear(struct action *action);

/* Whether the decision depends on more than a message's id, time and state. */
bool choice_needs_messages(const struct action *action);

/* For a message whose id and time the filter takes. Returns whether it is to leave. */
bool choice_offer(struct action *action, const struct offer *offer);

/* Why what was chosen must not happen after all, or NULL. */
const char *choice_obstacle(const struct action *action);

/* Frees the first of choice->for_memory, and its room. */
void choice_drop_addition(struct choice *choice);
