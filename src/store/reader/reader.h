/* Takes the queues' requests to be counted and loaded in turn. count.c and paging.c carry them out.
 */
#pragma once

#include "store/pgque/stored_queue.h"
#include "store/reader/read_connections.h"

struct reader;

struct reader *reader_create(struct store_context *context, struct read_connections connections);
void reader_destroy(struct reader *reader);

/* Ends a loop turn: sends what it can. */
void reader_flush(struct reader *reader);

/* Whether a count is wanted at once, or under way. One that has failed and waits is neither. */
bool reader_awaits_count(const struct stored_queue *stored);

void reads_create(struct reader *reader, struct stored_queue *stored);
void reads_close(struct stored_queue *stored);
void reads_free(struct stored_queue *stored);

/* For a read of the queue that another part makes. The broker is shown the worst state of all. */
void reads_change_state(struct stored_queue *stored, enum read_state from, enum read_state to);

/* Has the queue's events counted in all transactions that are known to have finished. */
void reader_count(struct stored_queue *stored);

/* The same, but in its turn, and at most once a second, unless the cursor has grown long. If
 * only we have committed since the last count, it is done at once and with no query. */
void reader_catch_up(struct stored_queue *stored);

/* Has the queue given what it has room for. */
void reader_load(struct stored_queue *stored);

/* The writer is about to copy the entry's event. If it has to search, the rest are located. */
void reader_note_use(struct stored_queue *stored, const struct entry *entry);

bool reader_is_counting(const struct stored_queue *stored);

/* Whether no count of the queue is wanted at once, under way, or to be tried again. */
bool reader_is_counted(const struct stored_queue *stored);

/* The snapshot's epoch at its last count. */
uint64_t reader_counted_epoch(const struct stored_queue *stored);
