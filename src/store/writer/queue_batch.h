/* All that one transaction of the writer does to one queue: the statements, and what their results
 * mean for the queue. */
#pragma once

#include "store/writer/delayed_retries.h"
#include "store/writer/finished.h"
#include "store/writer/insert.h"

struct entry_list {
    struct entry **entries;
    size_t count;
    size_t capacity;
};

struct transaction;

struct queue_batch {
    const struct transaction *transaction;
    struct stored_queue *stored;
    struct insert insert;
    size_t leading_bytes;     /* of the messages that name this queue first */
    struct entry_list copied; /* forward. The batch pins them */
    struct entry_list moved;  /* their changes pin them */
    struct retry_batch retries;
    struct finished_batch finished;
    bool hands_back; /* to the group, so its events can only be found by counting */
    bool saves;
    bool purges;
    bool applies_mode;
    bool claims;
    bool counts_unclaimed;
    enum queue_mode sent_mode;
};

struct queue_batch *queue_batch_create(struct stored_queue *stored,
                                       const struct transaction *transaction);

/* If it did not commit, a save that it held is owed again. */
void queue_batch_destroy(struct queue_batch *batch, bool has_committed);

/* Any change that names the queue and is not to the catalog. */
void queue_batch_add(struct queue_batch *batch, const struct change *change);

/* Adds unsettled entries of earlier transactions, from the first on, within the two bounds. */
void queue_batch_copy_forward(struct queue_batch *batch, int64_t before_txid, size_t most_rows,
                              size_t most_bytes);

/* Whether repeating it would repeat events. Only such a batch can bear a transaction's mark. */
static inline bool queue_batch_adds_events(const struct queue_batch *batch)
{
    return batch->insert.count || batch->moved.count || batch->retries.delay_count;
}

/* If `is_marked`, its first event bears `mark`. Returns false if the target's budget ran out, and
 * then goes on at the next call. */
bool queue_batch_send(struct queue_batch *batch, struct write_target *target, const char *mark,
                      bool is_marked);

/* How many statements it has sent. */
size_t queue_batch_statements(const struct queue_batch *batch);

/* After the commit, with the results from its first on. Returns whether an `own` queue has gained
 * events that are not yet counted. */
bool queue_batch_apply(const struct queue_batch *batch, int64_t txid, PGresult *const *results);
