/* One transaction of the writer: what goes into it, and what its commit means for the queues. */
#pragma once

#include "store/writer/action_batch.h"
#include "store/writer/change_list.h"
#include "store/writer/key_batch.h"
#include "store/writer/queue_batch.h"

/* So much for one queue, or a message for each of so many, keeps a backend busy for half a
 * millisecond or more, which is worth a transaction of its own. */
enum { BULK_BYTES = 64 << 10, BULK_QUEUES = 32 };

/* All zero is an empty one. It holds changes to the catalog, or cursor tasks, or one action, or
 * other changes. */
struct transaction {
    struct change_list changes;
    size_t units;
    size_t rows;
    size_t bytes;
    size_t bulk_queues; /* with BULK_BYTES of messages, of which each counts for its first queue */
    size_t cost;        /* of its changes to the catalog and its steps of modes */
    struct queue_batch **batches;
    size_t batch_count;
    size_t batch_capacity;
    struct key_batch keys;
    struct action_batch *action;
    bool hands_back;
    bool inserts;
    bool has_unstored_queue; /* which has no batch to tell which queue it is */

    /* From when it is sent. */
    char mark[48]; /* put on its first event, to tell later whether it committed */
    size_t statements;
    size_t key_statements;     /* the first among those */
    size_t opening_statements; /* the next, which prepare for the inserts */
    bool has_begun;            /* explicitly, so that it needs a commit */
    size_t batches_sent;
    struct sent_messages sent;
};

static inline bool transaction_is_empty(const struct transaction *transaction)
{
    return !transaction->changes.first;
}

/* Whether it stays a good transaction with the unit that begins with `next`. */
bool transaction_has_room_for(const struct transaction *transaction, const struct change *next);

/* Whether that unit may have to keep its order with any change in it. */
bool transaction_precedes(const struct transaction *transaction, const struct change *next);

/* Moves the first unit of `from`. A cursor task that has nothing to do is completed instead. */
void transaction_take_unit(struct transaction *transaction, struct change_list *from);

/* Whether it has a message for a queue that could not be created. */
bool transaction_lacks_queue(const struct transaction *transaction);

/* The queue that has the marked event, or NULL if the transaction can safely be repeated. */
const struct stored_queue *transaction_marked_queue(const struct transaction *transaction);

/* No other transaction of this node has had that `serial`. */
void transaction_set_mark(struct transaction *transaction, int64_t node, uint64_t serial);

/* Sends statements until `target` has no budget left, and at least one. Returns whether all but the
 * commit are sent; if not, call it again. */
bool transaction_send(struct transaction *transaction, struct write_target *target, int64_t node);

/* Before each further call of transaction_send, with the results so far. */
void transaction_note_results(struct transaction *transaction, PGresult *const *results);

size_t transaction_sent_statements(const struct transaction *transaction);

/* 0 if it wrote nothing. */
int64_t transaction_id(const struct transaction *transaction, PGresult *const *results);

/* After the commit. Returns whether an `own` queue has gained events that are not yet counted. */
bool transaction_apply(const struct transaction *transaction, struct store_context *context,
                       struct prepared_inserts *prepared, PGresult *const *results);

/* Sets `first_failed_at` on the changes that the statement with that number was sent for, and on
 * those that would meet the same lock. There is at least one. */
void transaction_blame(struct transaction *transaction, size_t statement, int64_t now);

/* Each of these leaves the transaction empty. */

/* With no `failure`, its results have been applied, or its events have been counted. */
void transaction_complete(struct transaction *transaction, struct journal *journal,
                          const char *failure);
struct change_list transaction_put_back(struct transaction *transaction);
