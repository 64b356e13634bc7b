/* A cursor's `pending`: the queue's loaded entries that are not settled. A long one is saved as its
 * changes since the save before, until those add up to half of it. */
#pragma once

#include "store/pgque/stored_queue.h"

enum pending_form {
    PENDING_WHOLE,
    PENDING_FOLDED, /* whole, and rows of pgque_amqp.cursor_change may be left to delete */
    PENDING_CHANGES,
};

/* What one save writes. The caller takes over the arrays that its form uses. */
struct pending_save {
    enum pending_form form;
    int64_t oldest_txid; /* RANGE_OPEN with no entries */
    struct array whole;
    int64_t number; /* these three are a row of pgque_amqp.cursor_change */
    struct array removed;
    struct array written;
};

/* The queue's cursor has no changes when it is opened. */
void pending_create(struct stored_queue *stored);
void pending_free(struct stored_queue *stored);

/* Changes build only on a save that is known to have committed. So after a rollback or a lost
 * reply, which need no call, the next save is whole. */
struct pending_save pending_encode(struct stored_queue *stored, bool omits_ready);
void pending_note_committed(struct stored_queue *stored);

/* How many the last save had. */
int64_t pending_entries(const struct stored_queue *stored);

/* Gives the queue the entries of a whole `pending`. */
void pending_restore(struct stored_queue *stored, struct integers whole);
