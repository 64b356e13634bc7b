/* A queue's row in pgque_amqp.cursor. It describes the queue as if every unacked message had been
 * requeued, so the same row serves a clean stop and a crash. */
#pragma once

#include "store/pgque/stored_queue.h"

/* Adds the parameters of a save, and returns the name of its statement. `is_counted` says that no
 * count of the queue is wanted or under way. With `purges`, no ready message is in it. Call
 * pending_note_committed once it has committed. */
const char *cursor_encode(struct stored_queue *stored, bool is_counted, bool purges,
                          struct parameters *parameters);

/* Reads name, uncounted, suspect, backlogs, pending, mode and claimed, and opens `queue` with what
 * they describe. */
struct stored_queue *cursor_restore(struct store_context *context, struct queue *queue,
                                    struct row *row);

/* The column `backlogs`, as JSON that the caller frees. */
char *cursor_encode_backlogs(const struct stored_queue *stored);
