/* The statements that carry out a transaction's checks of keys. They go first, in a request of
 * their own, as the answers decide what is inserted. A check that comes after another takes a later
 * round. */
#pragma once

#include "base/map.h"
#include "broker/storage.h"
#include "store/pg/connection.h"

/* All zero is an empty one. */
struct key_batch {
    struct map scopes; /* of the round that is under way */
    bool has_checks;
};

/* Forgets the verdicts of an earlier try. */
void key_batch_add(struct key_batch *batch, const struct change *change);

/* Gathers the next round. False once all is decided. */
bool key_batch_gather(struct key_batch *batch, const struct change *changes);

/* Returns the number of statements. */
size_t key_batch_send(struct key_batch *batch, struct pg_connection *connection);

/* Sets the verdicts of the round that is under way, if any, whose results end at `end`. */
void key_batch_apply(struct key_batch *batch, PGresult *const *end);

/* Whether the change is the first with a check in the statement that is `index` in the round under
 * way. */
bool key_batch_has(const struct key_batch *batch, size_t index, const struct change *change);
void key_batch_free(struct key_batch *batch);
