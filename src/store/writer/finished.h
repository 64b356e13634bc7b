/* The record of which messages a queue with pgque-retain has finished, and how. It is written with
 * the save that first leaves them out, so the two agree after a crash. */
#pragma once

#include "base/ring.h"
#include "store/pgque/stored_queue.h"

/* What one save records. All zero is nothing. */
struct finished_batch {
    struct ring runs;
    struct ring removed_runs; /* of its own changes, which note them again if they are repeated */
    json_t *purged;
    int64_t retain;
    bool is_sent;
};

void finished_create(struct stored_queue *stored);
void finished_free(struct stored_queue *stored);

/* `retain` is what the cursor's row has, or 0. */
void finished_restore(struct stored_queue *stored, int64_t retain);

/* Has the queue saved if its row has another time than its options. */
void finished_review(struct stored_queue *stored);

void finished_note(struct stored_queue *stored, const struct entry *entry);

/* Call before a purge has the backlogs forgotten. */
void finished_note_purge(struct stored_queue *stored);

/* The batch's save leaves out this entry, which is settled only after the commit. */
void finished_batch_add(struct finished_batch *batch, const struct stored_queue *stored,
                        const struct entry *entry);

/* Sends one statement if there is anything to record, and then sets `is_sent`. */
void finished_batch_send(struct finished_batch *batch, struct stored_queue *stored,
                         struct pg_connection *connection);

/* For an action, which takes events that have no entry, and sends what it has taken after each
 * page. The second returns whether it has sent a statement. */
void finished_batch_add_event(struct finished_batch *batch, const struct stored_queue *stored,
                              struct event_key event, uint32_t deliveries);
bool finished_batch_send_removed(struct finished_batch *batch, const struct stored_queue *stored,
                                 struct pg_connection *connection);

/* What has not committed is left to the next save. */
void finished_batch_end(struct finished_batch *batch, struct stored_queue *stored,
                        bool has_committed);
