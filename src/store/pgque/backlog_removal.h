/* Removing messages from anywhere in a queue. Between the first and the last of these calls,
 * nothing may be read, and a save leaves out those that are leaving. */
#pragma once

#include "store/pgque/backlog.h"

void backlogs_begin_removal(struct stored_queue *stored);
bool backlogs_are_in_removal(const struct stored_queue *stored);

/* The transactions that are counted, and that no lost connection can have counted again. */
void backlogs_safely_counted(const struct stored_queue *stored, struct range_set *txids);

void backlog_note_leaving(struct stored_queue *stored, uint8_t level, int64_t size);
void backlogs_note_loaded_leaving(struct stored_queue *stored);

/* How many ready messages are leaving, loaded or not. */
int64_t backlogs_leaving(const struct stored_queue *stored);
void backlogs_end_removal(struct stored_queue *stored, bool has_committed);
