#include "store/reader/receipts.h"

#include "base/list.h"
#include "base/memory.h"

enum { RETRY_MS = 20, NO_ROTATION = -1, NOT_SENT = -1 };

struct queue_receipts {
    struct list link;
    struct stored_queue *stored;
    int64_t number; /* of its key; 0 until that has come */
    bool is_in_check;
    int statement; /* its own in that check */
};

struct receipt_checks {
    struct store_context *context;
    struct pg_connection *connection;
    struct list queues;
    struct timer retry_timer;
    int64_t retry_at;
    bool is_wanted;
    bool is_under_way;
    int statements;
    uint64_t generation;
    uint64_t epoch; /* the snapshot's, at the start of the last check */

    /* What has been read. */
    int64_t rotation;
    struct range_set unread;
};

/* The loop's turn ends with a flush. */
static void on_retry_due(struct timer *timer)
{
    CONTAINER_OF(timer, struct receipt_checks, retry_timer)->is_wanted = true;
}

struct receipt_checks *receipt_checks_create(struct store_context *context,
                                             struct pg_connection *connection)
{
    struct receipt_checks *checks = allocate(sizeof *checks);
    *checks = (struct receipt_checks){.context = context,
                                      .connection = connection,
                                      .retry_timer.fire = on_retry_due,
                                      .rotation = NO_ROTATION};
    list_init(&checks->queues);
    return checks;
}

static void forget_queue(struct queue_receipts *receipts)
{
    list_remove(&receipts->link);
    receipts->stored->receipts = NULL;
    stored_queue_release(receipts->stored);
    free(receipts);
}

void receipt_checks_destroy(struct receipt_checks *checks)
{
    list_for_each (receipts, &checks->queues, struct queue_receipts, link)
        forget_queue(receipts);
    timer_cancel(checks->context->clock, &checks->retry_timer);
    range_set_free(&checks->unread);
    free(checks);
}

void receipt_checks_add(struct receipt_checks *checks, struct stored_queue *stored)
{
    checks->is_wanted = true;
    if (stored->receipts)
        return;
    stored->receipts = allocate_zeroed(sizeof *stored->receipts);
    stored->receipts->stored = stored_queue_retain(stored);
    list_append(&checks->queues, &stored->receipts->link);
}

static bool takes_results(const struct queue_receipts *receipts)
{
    return receipts && receipts->is_in_check && stored_queue_is_live(receipts->stored);
}

static void apply_bookings(struct receipt_checks *checks, const PGresult *result)
{
    struct row row = row_of(result, 0);
    int64_t rotation = row_integer(&row);
    row_set(&row, &checks->unread);
    list_for_each (receipts, &checks->queues, struct queue_receipts, link)
        if (rotation != checks->rotation && takes_results(receipts))
            storage_forget_booked(receipts->stored->queue);
    checks->rotation = rotation;
    struct range_set ids = {0};
    for (int i = 0; i < PQntuples(result); i++) {
        row = (struct row){result, i, PQfnumber(result, "queue")};
        const struct stored_queue *stored = stored_queue_find(checks->context, row_bytes(&row));
        if (!stored || !takes_results(stored->receipts))
            continue;
        row_set(&row, &ids);
        storage_add_booked(stored->queue, &ids);
    }
    range_set_free(&ids);
}

static void end_check(struct queue_receipts *receipts, PGresult *const *results)
{
    struct range_set held = {0};
    if (receipts->statement != NOT_SENT) {
        struct row row = row_of(results[receipts->statement], 0);
        struct receipt_key key = {.number = row_integer(&row)};
        struct bytes secret = row_bytes(&row);
        memcpy(key.secret, secret.data, (size_t)lesser((int64_t)secret.size, sizeof key.secret));
        row_set(&row, &held);
        receipts->number = key.number;
        storage_set_receipt_key(receipts->stored->queue, &key);
    }
    storage_end_receipt_check(receipts->stored->queue, &held);
    range_set_free(&held);
}

static void on_checked(void *argument, PGresult *const *results, const struct failure *failure)
{
    struct receipt_checks *checks = argument;
    struct store_context *context = checks->context;
    checks->is_under_way = false;
    if (failure && failure->cause != CAUSE_LOCK)
        context_report(context, "check receipts", failure);
    if (failure || checks->generation != context->generation) {
        checks->rotation = NO_ROTATION;
        checks->retry_at = context_now(context) + RETRY_MS;
        timer_set(context->clock, &checks->retry_timer, checks->retry_at);
        return;
    }
    apply_bookings(checks, results[checks->statements]);
    list_for_each (receipts, &checks->queues, struct queue_receipts, link)
        if (takes_results(receipts))
            end_check(receipts, results);
}

static void begin_check(struct receipt_checks *checks, struct queue_receipts *receipts)
{
    struct receipt_check check = storage_begin_receipt_check(receipts->stored->queue);
    receipts->is_in_check = true;
    receipts->statement = NOT_SENT;
    if (receipts->number && !check.to_revoke->count && !check.was_purged)
        return;
    if (!receipts->number)
        checks->rotation = NO_ROTATION;
    receipts->statement = checks->statements++;
    struct parameters parameters = {0};
    parameter_bytes(&parameters, receipts->stored->name);
    parameter_integer(&parameters, receipts->number);
    parameter_set(&parameters, check.to_revoke);
    parameter_integer(&parameters, check.was_purged);
    pg_send(checks->connection, "revoke_receipts", &parameters);
}

/* After a crash, PostgreSQL may give out the same transaction ids again, so all is read anew. */
static void send_check(struct receipt_checks *checks)
{
    const struct store_context *context = checks->context;
    if (checks->generation != context->generation)
        checks->rotation = NO_ROTATION;
    checks->generation = context->generation;
    checks->epoch = context->snapshot.epoch;
    checks->is_wanted = false;
    checks->statements = 0;
    list_for_each (receipts, &checks->queues, struct queue_receipts, link) {
        if (stored_queue_is_live(receipts->stored))
            begin_check(checks, receipts);
        else
            forget_queue(receipts);
    }
    if (list_is_empty(&checks->queues))
        return;
    struct parameters parameters = {0};
    parameter_integer(&parameters, checks->rotation);
    parameter_set(&parameters, &checks->unread);
    pg_send(checks->connection, "read_bookings", &parameters);
    pg_commit(checks->connection, on_checked, checks);
    checks->is_under_way = true;
}

void receipt_checks_flush(struct receipt_checks *checks)
{
    const struct store_context *context = checks->context;
    if (list_is_empty(&checks->queues) || checks->is_under_way || !checks->connection->is_up ||
        !context_is_ready(context) || context_now(context) < checks->retry_at)
        return;
    if (checks->is_wanted || checks->epoch != context->snapshot.epoch ||
        checks->generation != context->generation)
        send_check(checks);
}
