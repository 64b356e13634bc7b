/* What every part of a store needs to know: the broker that it serves, its queues, and whether its
 * picture of the database can be trusted. A server has one store for each database. */
#pragma once

#include "base/map.h"
#include "broker/storage.h"
#include "store/pg/connection.h"
#include "store/pgque/database_clock.h"
#include "store/pgque/horizon.h"
#include "store/pgque/snapshot.h"

enum store_state {
    STORE_READY,
    STORE_RECOVERING, /* from the loss of the writer's connection until what happened is known */
    STORE_FAILED,     /* for good; `problem` says why */
};

struct store_context;

/* Each part keeps state for each queue, so only the store's root, which knows them all, can open,
 * close and free one. */
struct queue_lifecycle {
    struct stored_queue *(*open)(struct store_context *context, struct queue *queue,
                                 struct bytes pgque_name);

    /* Requests that are under way keep the queue allocated. */
    void (*close)(struct stored_queue *stored);
    void (*free)(struct stored_queue *stored);
};

struct store_context {
    struct journal *journal;
    struct clock *clock;
    struct meter *meter;
    const struct queue_lifecycle *lifecycle;
    struct membership membership;
    struct map queues;     /* struct stored_queue, by PgQue name */
    size_t dropped_queues; /* closed since the backends were renewed, and their tables not reused */
    struct snapshot snapshot;
    struct horizon horizon;
    struct database_clock database_clock;

    enum store_state state;
    uint64_t generation; /* a result that was asked for in an earlier one is void */
    bool is_stopping;
    bool is_stalled;  /* commits do not get through */
    bool is_in_doubt; /* another server may have taken over */
    struct problem problem;

    struct problem reported;
    int64_t reported_at;
};

/* `txid` is of a transaction of this server that has committed. */
void context_init(struct store_context *context, struct journal *journal,
                  struct membership membership, int64_t txid,
                  const struct queue_lifecycle *lifecycle);
void context_free(struct store_context *context);

static inline int64_t context_now(const struct store_context *context)
{
    return context->clock->now;
}

static inline bool context_is_ready(const struct store_context *context)
{
    return context->state == STORE_READY;
}

static inline void context_set_timer(const struct store_context *context, struct timer *timer,
                                     int64_t delay)
{
    timer_set(context->clock, timer, context_now(context) + delay);
}

/* Voids the results of all requests that are under way. */
static inline void context_next_generation(struct store_context *context)
{
    context->generation++;
}

/* The first also voids all results and stalls the store. Neither revives one that has failed. */
void context_begin_recovery(struct store_context *context);
void context_end_recovery(struct store_context *context);

/* Ends all work, since the database is no longer as this store knows it. */
void context_fail(struct store_context *context, const char *cause);

/* While either is true, the broker is told that the store is stalled. */
void context_set_stalled(struct store_context *context, bool is_stalled);
void context_set_doubt(struct store_context *context, bool is_in_doubt);

/* Logs a failure of background work, but not the same one again and again. */
void context_report(struct store_context *context, const char *work, const struct failure *failure);

/* Whether work that looks at every queue, last done at `*done_at`, is to be done now. It is done
 * less often the more queues there are, so that idle ones cost next to nothing. */
bool context_may_scan_queues(const struct store_context *context, int64_t *done_at);

/* Adds the names of the store's vhosts, as an array. */
void parameter_vhosts(struct parameters *parameters, const struct store_context *context);
