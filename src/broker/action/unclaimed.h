/* What waits for SQL workers in the shared queues that an action may fill. It counts against their
 * length limits once it is claimed, and only the database knows how much it is. */
#pragma once

#include "broker/action/state.h"

/* Asks about those that have a limit, if there are any. action->unclaimed gets the answer. */
void unclaimed_ask(struct action *action);

struct tally unclaimed_in(const struct action *action, const struct queue *queue);

void unclaimed_free(struct action *action);
