/* Counting anew, when the queues have events that the writer cannot give them from memory. */
#pragma once

#include "store/reader/watcher.h"
#include "store/writer/transaction.h"

/* These return the epoch of the snapshot from which on a count includes every commit so far. */

/* Has all queues counted by a new snapshot, after a commit of events that will be found only so. */
uint64_t recount_all(struct store_context *context, struct watcher *watcher);

/* The same after the main lane has lost its connection. PostgreSQL may have crashed, and then gives
 * out again the ids after our last commit's. So what we learned about those transactions is void,
 * and what those before `txid_now` bring may have been delivered. */
uint64_t recount_after_loss(struct store_context *context, struct watcher *watcher,
                            int64_t txid_now);

/* Whether each of the transaction's queues has been counted in that epoch or later. */
bool recount_is_done(const struct transaction *transaction, uint64_t epoch);
