/* The statements of a CHANGE_ACT, up to the save of its source. They go in many parts, each made
 * from the last one's results, so that one transaction of any size needs only a page of memory. The
 * targets are not among the change's queues: they find their new events as if SQL had sent them. */
#pragma once

#include "store/writer/insert.h"

struct action_batch;

struct action_batch *action_batch_create(const struct change *change);
void action_batch_destroy(struct action_batch *batch, bool has_committed);

/* Sends the next part, or returns false if there is none. */
bool action_batch_send(struct action_batch *batch, struct write_target *target, const char *mark);

/* With the results of each part of the transaction. */
void action_batch_take(struct action_batch *batch, PGresult *const *results);

/* The queue whose cursor or event bears the mark, once all is sent. */
const struct stored_queue *action_batch_marked_queue(const struct action_batch *batch);
