/* An action's work on entries. Each function does a loop turn's share, and returns whether that was
 * the last. */
#pragma once

#include "broker/action/state.h"

/* Offers the messages of a source in memory. */
bool action_scan(struct action *action);

/* Takes what was chosen out of the source, and gives the targets in memory theirs. */
bool action_settle(struct action *action);
