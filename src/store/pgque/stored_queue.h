/* One durable queue in the store: who it is, and a place for each part's private state. */
#pragma once

#include "store/pgque/context.h"
#include "store/pgque/ttl_history.h"

/* For pgque/entry_addresses.c alone. */
struct locating {
    bool is_wanted;
    int64_t paused_until;
};

struct stored_queue {
    struct map_node node;
    struct store_context *context;
    struct queue *queue;
    struct queue_options options;
    struct bytes name; /* in PgQue */
    struct ttl_history ttls;
    struct locating locating;
    uint32_t references;
    bool is_closed;

    /* Only the file named may follow each pointer. */
    struct backlogs *backlogs;       /* pgque/backlog*.c */
    struct mode *mode;               /* pgque/queue_mode.c */
    struct pending *pending;         /* pgque/pending.c */
    struct sequence *sequence;       /* pgque/sequence.c */
    struct queue_ticks *ticks;       /* pgque/tick_schedule.c */
    struct rotation *rotation;       /* pgque/rotation.c */
    struct stored_stream *stream;    /* pgque/stored_stream.c, for a stream */
    struct queue_reads *reads;       /* reader/reader.c */
    struct queue_receipts *receipts; /* reader/receipts.c, if it has any */
    struct queue_saves *saves;       /* writer/save_schedule.c */
    struct insert_stats *inserts;    /* writer/prepared_insert.c */
    struct retry_rows *retries;      /* writer/delayed_retries.c */
    struct finished *finished;       /* writer/finished.c */
    struct cursor_task *task;        /* writer/cursor_task.c, while it has one */
    struct queue_batch *batch;       /* writer/transaction.c, while the queue is in a transaction */
};

/* Attaches to `queue`, with one reference, which stored_queue_close gives up. */
struct stored_queue *stored_queue_create(struct store_context *context, struct queue *queue,
                                         struct bytes name);
void stored_queue_close(struct stored_queue *stored);
void stored_queue_release(struct stored_queue *stored);

static inline struct stored_queue *stored_queue_retain(struct stored_queue *stored)
{
    stored->references++;
    return stored;
}

/* Whether anything is still to be done for it. */
static inline bool stored_queue_is_live(const struct stored_queue *stored)
{
    return !stored->is_closed && !stored->options.is_deleted;
}

/* NULL unless a live queue has that name in PgQue. */
struct stored_queue *stored_queue_find(const struct store_context *context, struct bytes name);

/* Adds its lowest and highest priority, as an array. */
void parameter_levels(struct parameters *parameters, const struct stored_queue *stored);
