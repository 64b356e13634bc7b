/* Which part of a backlog's count a save has made safe, and how the rest is checked after a lost
 * connection. */
#pragma once

#include "store/pgque/backlog.h"

void backlogs_note_save_sent(struct stored_queue *stored);
void backlogs_note_save_committed(struct stored_queue *stored);

void backlog_restore(struct stored_queue *stored, uint8_t level, struct tally tally, int64_t excess,
                     const struct range_set *unread, const struct range_set *slice,
                     int64_t after_id);

/* Counts and reads the transactions from `start` on once more. It must be later than that of the
 * queue's last save that is known to have committed. */
void backlogs_reopen(struct stored_queue *stored, int64_t start);

/* `found` is what the level has yet to read of its doubtful transactions. Until this call, nothing
 * of the level may be read. */
void backlog_correct(struct stored_queue *stored, uint8_t level, struct tally found);
