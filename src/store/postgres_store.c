#include "store/postgres_store.h"

#include "store/backlog.h"
#include "store/inquirer.h"
#include "store/intake.h"
#include "store/startup.h"
#include "store/state.h"

enum { REPORT_AGAIN_MS = 10000 };

static struct postgres_store *store_of(struct store *interface)
{
    return CONTAINER_OF(interface, struct postgres_store, interface);
}

static void submit(struct store *interface, struct change *change)
{
    change_list_add(&store_of(interface)->writer.queued, change);
}

/* A queue has no `stored` until its creation is committed, and until then it is empty. */

static void feed(struct store *interface, struct queue *queue)
{
    (void)interface;
    if (queue->stored)
        reader_feed(queue->stored);
}

static void forget_backlog(struct store *interface, struct queue *queue)
{
    (void)interface;
    if (queue->stored)
        backlogs_forget(queue->stored);
}

static void review(struct store *interface, struct queue *queue)
{
    (void)interface;
    intake_review(queue->stored);
}

static void save_soon(struct store *interface, struct queue *queue)
{
    (void)interface;
    writer_save_soon(queue->stored);
}

void store_report(struct postgres_store *store, const char *work, const struct failure *failure)
{
    if (failure->kind == FAILURE_LOST || /* the pipeline has said so */
        (store_now(store) - store->reported_at < REPORT_AGAIN_MS &&
         strcmp(store->reported.text, failure->problem.text) == 0))
        return;
    store->reported = failure->problem;
    store->reported_at = store_now(store);
    log_error("cannot %s: %s", work, failure->problem.text);
}

static void on_connection_changed(void *context)
{
    struct postgres_store *store = context;
    if (store->writer.backend.pid || pipeline_is_up(store->writer.pipeline))
        writer_review_connection(store);
}

/* The first connection, which holds the server's lock, becomes the writer's. */
static bool start_pipelines(struct postgres_store *store, struct pipeline_settings settings,
                            PGconn *first, struct problem *problem)
{
    const struct {
        const char *role;
        const char *lock_timeout;
        struct pipeline **pipeline;
    } roles[] = {
        {"writer", "5s", &store->writer.pipeline},      {"reader", "1s", &store->reader.pipeline},
        {"watcher", "500ms", &store->watcher.pipeline}, {"keeper", "500ms", &store->keeper},
        {"janitor", "50ms", &store->janitor.pipeline},  {"inquirer", "2s", &store->inquirer},
    };
    for (size_t i = 0; i < COUNT_OF(roles); i++) {
        settings.role = roles[i].role;
        settings.lock_timeout = roles[i].lock_timeout;
        PGconn *connection =
            i ? database_connect(settings.conninfo, settings.role, problem) : first;
        if (!connection)
            return false;
        *roles[i].pipeline = pipeline_create(&settings, connection);
    }
    return true;
}

struct postgres_store *postgres_store_open(const char *conninfo, int64_t patience_ms,
                                           struct event_base *base, struct broker *broker,
                                           struct problem *problem)
{
    struct postgres_store *store = allocate_zeroed(sizeof *store);
    store->interface =
        (struct store){submit, feed, forget_backlog, review, save_soon, inquirer_ask};
    list_init(&store->intakes);
    store->broker = broker;
    store->is_in_step = true;
    store->journal = &broker->journal;
    store->journal->store = &store->interface;
    writer_init(store);
    reader_init(store);
    watcher_init(store);
    ticker_init(store);
    janitor_init(store);
    courier_init(store);

    struct pipeline_settings settings = {.conninfo = conninfo,
                                         .patience_ms = patience_ms,
                                         .base = base,
                                         .clock = &broker->clock,
                                         .changed = on_connection_changed,
                                         .context = store};
    PGconn *first = database_connect(conninfo, "writer", problem);
    if (!first || !install(first, problem) || !load(first, store, problem))
        PQfinish(first);
    else if (start_pipelines(store, settings, first, problem))
        return store;
    postgres_store_close(store);
    return NULL;
}

void postgres_store_flush(struct postgres_store *store)
{
    writer_flush(store);
    reader_flush(store);
    courier_flush(store);
}

bool postgres_store_is_healthy(const struct postgres_store *store)
{
    return store->is_in_step && !store->journal->is_stalled &&
           pipeline_is_up(store->writer.pipeline) && pipeline_is_up(store->reader.pipeline) &&
           pipeline_is_up(store->watcher.pipeline) && pipeline_is_up(store->keeper);
}

bool postgres_store_is_ready(const struct postgres_store *store)
{
    return postgres_store_is_healthy(store) && store->watcher.finished.count &&
           !store->watcher.requests && !store->watcher.looks_again &&
           list_is_empty(&store->reader.to_count) && store->reader.counts_under_way == 0;
}

const struct problem *postgres_store_failure(const struct postgres_store *store)
{
    return store->has_failed ? &store->problem : NULL;
}

void postgres_store_stop(struct postgres_store *store)
{
    store->is_stopping = true;
}

bool postgres_store_has_stopped(const struct postgres_store *store)
{
    return store->writer.has_stopped;
}

void postgres_store_close(struct postgres_store *store)
{
    if (!store)
        return;
    store->is_in_step = false;
    pipeline_destroy(store->inquirer);
    store->inquirer = NULL;
    reader_free(store);
    janitor_free(store);
    pipeline_destroy(store->keeper);
    store->keeper = NULL;
    ticker_free(store);
    watcher_free(store);
    writer_free(store);
    courier_free(store);
    map_for_each (stored, &store->queues, struct stored_queue)
        stored_queue_close(stored);
    store->journal->store = NULL;
    free(store);
}
