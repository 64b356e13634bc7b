/* Sends the history of an x-recent-history exchange to the target of a new binding. Both functions
 * do nothing for other exchanges. */
#pragma once

#include "broker/exchange/exchange.h"
#include "broker/session/session.h"

/* NOT_YET if a publisher of those messages would have to wait. All are sent in one step, so it
 * refuses if their places in queues would take more than half the memory limit. */
struct outcome history_replay_check_room(struct session *session, const struct exchange *source,
                                         struct target *target);

/* The oldest message goes first. The session's next reply waits for what goes to the store, which
 * commits together. */
void history_replay(struct session *session, const struct exchange *source, struct target *target);
