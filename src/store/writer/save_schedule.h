/* Which queues' cursors are to be saved, and whose old events are to be copied forward. */
#pragma once

#include "base/list.h"
#include "store/pgque/stored_queue.h"

/* One for each store. */
struct save_schedule {
    struct store_context *context;
    struct list to_save;
    struct list to_save_later; /* those with very many entries */
    struct list to_copy_forward;
    size_t saves_due; /* from the front of `to_save` */
    int64_t fell_due_at;
    struct timer timer;
};

void save_schedule_init(struct save_schedule *schedule, struct store_context *context);
void save_schedule_free(struct save_schedule *schedule);

/* Has every save fall due now. */
void save_schedule_hurry(struct save_schedule *schedule);

/* These take a live queue off the schedule, or give NULL. */
struct stored_queue *save_schedule_next_save(struct save_schedule *schedule);
struct stored_queue *save_schedule_next_copy(struct save_schedule *schedule, int64_t *before_txid);

void saves_create(struct save_schedule *schedule, struct stored_queue *stored);
void saves_close(struct stored_queue *stored);
void saves_free(struct stored_queue *stored);

/* Within the interval, which is longer with many changed queues or entries, or while a snapshot is
 * held. */
void save_soon(struct stored_queue *stored);

/* A save of the queue as it is now is being sent. */
void saves_note_sent(struct stored_queue *stored);

/* Has the unsettled events of earlier transactions copied into the current table. */
void copy_forward_soon(struct stored_queue *stored, int64_t before_txid);
