#include "store/postgres_store.h"

#include "store/catalog/lease_sign.h"
#include "store/catalog/reports.h"
#include "store/catalog/vhost_loader.h"
#include "store/maintenance/maintenance.h"
#include "store/pg/pipeline.h"
#include "store/pgque/backlog.h"
#include "store/pgque/new_events.h"
#include "store/pgque/pending.h"
#include "store/pgque/rotation.h"
#include "store/pgque/sequence.h"
#include "store/reader/reader.h"
#include "store/reader/receipts.h"
#include "store/reader/searcher.h"
#include "store/stream/indexer.h"
#include "store/stream/offset_reader.h"
#include "store/writer/delayed_retries.h"
#include "store/writer/finished.h"
#include "store/writer/prepared_insert.h"
#include "store/writer/writer.h"

enum { HEARTBEAT_TIMEOUT_MS = 2000, RENEW_AFTER_DROPPED_QUEUES = 250, LAST_PASSES_MS = 500 };

/* The watcher has an answer at least once a second. */
enum { SILENT_MS = 3000 };

enum { MOST_CONNECTIONS = ROLE_COUNT + 3 + MOST_PUBLISH_LANES - 1 }; /* as in struct store_io */

struct postgres_store {
    struct store interface;
    struct store_io io;
    struct pg_connection *all_connections[MOST_CONNECTIONS];
    size_t connection_count;
    struct store_context context;
    struct modes modes;
    struct sequences sequences;
    struct tick_schedule ticks;
    struct save_schedule saves;
    struct streams streams;
    struct clock_readings clock_readings;
    struct lease_sign lease_sign;

    struct reader *reader;
    struct offset_reader *offset_reader;
    struct indexer *indexer;
    struct searcher *searcher;
    struct delayed *delayed;
    struct receipt_checks *receipt_checks;
    struct watcher *watcher;
    struct writer *writer;
    struct ticker *ticker;
    struct extra_maint *extra_maint;
    struct maintenance *maintenance;
    struct heartbeat *heartbeat; /* NULL in a vhost's own database */
    struct vhost_loader *loader;
};

static struct postgres_store *store_of(const struct stored_queue *stored)
{
    return CONTAINER_OF(stored->context, struct postgres_store, context);
}

static void check_receipts(struct stored_queue *stored)
{
    receipt_checks_add(store_of(stored)->receipt_checks, stored);
}

static struct stored_queue *open_queue(struct store_context *context, struct queue *queue,
                                       struct bytes pgque_name)
{
    struct postgres_store *store = CONTAINER_OF(context, struct postgres_store, context);
    struct stored_queue *stored = stored_queue_create(context, queue, pgque_name);
    backlogs_create(stored);
    mode_create(&store->modes, stored);
    pending_create(stored);
    sequence_create(&store->sequences, stored);
    ticks_create(&store->ticks, stored);
    rotation_create(stored);
    stored_stream_create(&store->streams, stored);
    reads_create(store->reader, stored);
    saves_create(&store->saves, stored);
    insert_stats_create(stored);
    delayed_retries_create(stored);
    if (stored->options.has_receipts)
        check_receipts(stored);
    finished_create(stored);
    watcher_note_new_queue(store->watcher);
    return stored;
}

/* A backend's caches keep up to 8 KiB for each dropped queue that it has created or read, and only
 * its end frees them. The main lane's inserts leave nothing, and the heartbeat reads no events.
 * Reports read few, and would be refused during a renewal. */
static void count_closed_queue(struct postgres_store *store)
{
    if (++store->context.dropped_queues < RENEW_AFTER_DROPPED_QUEUES)
        return;
    store->context.dropped_queues = 0;
    for (size_t role = ROLE_WRITER + 1; role < ROLE_REPORTS; role++)
        store->io.connections[role]->wants_renewal = true;
    store->io.indexer->wants_renewal = true;
}

static void renew_backends(const struct postgres_store *store)
{
    for (size_t i = 0; i < store->connection_count; i++) {
        struct pg_connection *connection = store->all_connections[i];
        if (connection->wants_renewal && connection->is_up && !connection->requests)
            connection->methods->renew(connection);
    }
}

static void close_queue(struct stored_queue *stored)
{
    struct postgres_store *store = store_of(stored);
    backlogs_forget(stored);
    mode_close(stored);
    sequence_close(stored);
    ticks_close(stored);
    stored_stream_close(stored);
    reads_close(stored);
    saves_close(stored);
    prepared_insert_drop(stored);
    ticker_note_closed_queue(store->ticker);
    maintenance_note_closed_queue(store->maintenance);
    count_closed_queue(store);
    stored_queue_close(stored_queue_retain(stored));
    offset_reader_close(store->offset_reader, stored); /* once the broker can ask for no more */
    stored_queue_release(stored);
}

static void free_queue(struct stored_queue *stored)
{
    backlogs_free(stored);
    mode_free(stored);
    pending_free(stored);
    sequence_free(stored);
    ticks_free(stored);
    rotation_free(stored);
    stored_stream_free(stored);
    reads_free(stored);
    saves_free(stored);
    insert_stats_free(stored);
    delayed_retries_free(stored);
    finished_free(stored);
}

static void submit(struct store *interface, struct change *change)
{
    struct postgres_store *store = CONTAINER_OF(interface, struct postgres_store, interface);
    const struct database_clock *clock = &store->context.database_clock;
    /* Once, so that a repeated insert has the same key, and equal delays keep their order. */
    if (change->kind == CHANGE_DELAY || change->kind == CHANGE_DELAY_RETRY) {
        change->stored_due = due_time_to_stored(clock, change->due);
        change->due = due_time_from_stored(clock, change->stored_due);
    }
    writer_submit(store->writer, change);
}

static const char *ask(struct store *interface, const char *question, const json_t *arguments,
                       store_answer_fn *done, void *context)
{
    struct postgres_store *store = CONTAINER_OF(interface, struct postgres_store, interface);
    return reports_ask(store->io.connections[ROLE_REPORTS], question, arguments, done, context);
}

static void set_options(struct stored_queue *stored, struct queue_options options)
{
    assert(options.min_priority == stored->options.min_priority &&
           options.max_priority == stored->options.max_priority);
    if (options.is_stream && (options.max_age != stored->options.max_age ||
                              options.max_bytes != stored->options.max_bytes))
        stream_hurry_retention(stored);
    stored->options = options;
    mode_review(stored);
    finished_review(stored);
}

static void purge(struct stored_queue *stored)
{
    finished_note_purge(stored);
    backlogs_forget(stored);
}

static void read_stream(struct stored_queue *stored, struct stream_read *read)
{
    offset_reader_add(store_of(stored)->offset_reader, stored, read);
}

static void search(struct stored_queue *stored, struct store_search *step)
{
    searcher_add(store_of(stored)->searcher, stored, step);
}

static bool is_writing(const struct stored_queue *stored)
{
    return stored->batch != NULL;
}

static bool is_counted(struct stored_queue *stored, struct count_mark *mark)
{
    struct postgres_store *store = store_of(stored);
    if (!mark->read)
        mark->read = watcher_read_all(store->watcher);
    if (!mark->epoch && watcher_has_read_all(store->watcher, mark->read))
        mark->epoch = store->context.snapshot.epoch;
    return mark->epoch &&
           (reader_is_counted(stored) || reader_counted_epoch(stored) >= mark->epoch);
}

static void on_connection_changed(void *argument)
{
    struct postgres_store *store = argument;
    writer_review_connections(store->writer);
    if (store->heartbeat)
        heartbeat_hurry(store->heartbeat);
}

static const char *explain_refusal(const char *verdict)
{
    if (strcmp(verdict, "promoted") == 0)
        return "PostgreSQL has failed over to a standby, which if it was asynchronous may lack the "
               "last confirmed messages";
    if (strcmp(verdict, "restarted") == 0)
        return "PostgreSQL has restarted or failed over, and refuses the functions that tell which";
    return "the database no longer lists this server, because another took over or it was put "
           "back to an earlier state";
}

static void on_refused(void *argument, const char *verdict)
{
    struct postgres_store *store = argument;
    if (!writer_may_have_stopped(store->writer))
        context_fail(&store->context, explain_refusal(verdict));
}

static void add_connection(struct postgres_store *store, struct pg_connection *connection)
{
    connection->events = (struct pg_events){on_connection_changed, on_refused, store};
    store->all_connections[store->connection_count++] = connection;
}

static void add_connections(struct postgres_store *store)
{
    const struct store_io *io = &store->io;
    for (size_t role = 0; role < ROLE_COUNT && io->connections[role]; role++)
        add_connection(store, io->connections[role]);
    add_connection(store, io->extra_maint);
    add_connection(store, io->indexer);
    add_connection(store, io->search);
    for (size_t i = 0; i < io->extra_lane_count; i++)
        add_connection(store, io->extra_lanes[i]);
}

static struct writer *create_writer(struct postgres_store *store)
{
    struct writer_setup setup = {.context = &store->context,
                                 .extra_connections = store->io.extra_lanes,
                                 .extra_count = store->io.extra_lane_count,
                                 .ticker = store->io.connections[ROLE_TICKER],
                                 .fine_clock = store->io.fine_clock,
                                 .watcher = store->watcher,
                                 .delayed = store->delayed,
                                 .modes = &store->modes,
                                 .saves = &store->saves};
    for (size_t lane = 0; lane < LANE_COUNT; lane++) {
        setup.connections[lane] = store->io.connections[ROLE_WRITER + lane];
        setup.roles[lane] = roles[ROLE_WRITER + lane].name;
    }
    return writer_create(&setup);
}

static void create_parts(struct postgres_store *store)
{
    struct store_context *context = &store->context;
    struct pg_connection *const *to = store->io.connections;
    modes_init(&store->modes);
    sequences_init(&store->sequences);
    tick_schedule_init(&store->ticks);
    save_schedule_init(&store->saves, context);
    streams_init(&store->streams, context);
    struct read_connections for_reads = {to[ROLE_READER], to[ROLE_LONG_READER]};
    store->reader = reader_create(context, for_reads);
    store->offset_reader = offset_reader_create(context, for_reads);
    store->indexer =
        indexer_create(context, &store->streams, store->io.indexer, to[ROLE_LONG_READER]);
    store->searcher = searcher_create(context, store->io.search);
    store->delayed = delayed_create(context, to[ROLE_READER], to[ROLE_TICKER]);
    store->receipt_checks = receipt_checks_create(context, to[ROLE_READER]);
    store->clock_readings =
        (struct clock_readings){.context = context, .connection = to[ROLE_TICKER]};
    store->lease_sign = (struct lease_sign){.context = context, .connection = to[ROLE_TICKER]};
    store->watcher = watcher_create(&(struct watcher_setup){
        context, to[ROLE_WATCHER], to[ROLE_TICKER], &store->modes, &store->sequences,
        store->delayed, &store->clock_readings, store->io.timeout_ms});
    store->writer = create_writer(store);
    store->ticker = ticker_create(context, to[ROLE_TICKER], &store->ticks, &store->modes);
    store->extra_maint = extra_maint_create(context, store->io.extra_maint);
    store->maintenance =
        maintenance_create(context, to[ROLE_MAINTENANCE], store->ticker, store->extra_maint);
    store->heartbeat = to[ROLE_HEARTBEAT] ? heartbeat_create(context, to[ROLE_HEARTBEAT]) : NULL;
    store->loader = vhost_loader_create(&(struct vhost_loader_setup){
        context, to[ROLE_WRITER], store->watcher, store->delayed, store->heartbeat});
}

struct postgres_store *postgres_store_create(const struct store_io *io, struct journal *journal)
{
    static const struct queue_lifecycle lifecycle = {open_queue, close_queue, free_queue};
    struct postgres_store *store = allocate_zeroed(sizeof *store);
    store->interface = (struct store){.submit = submit,
                                      .ask = ask,
                                      .set_options = set_options,
                                      .load = reader_load,
                                      .is_counted = is_counted,
                                      .purge = purge,
                                      .note_finished = finished_note,
                                      .save_soon = save_soon,
                                      .note_events = note_new_events,
                                      .ran_empty = mode_review,
                                      .sharing = mode_sharing,
                                      .read_stream = read_stream,
                                      .stream_is_current = stream_is_current,
                                      .check_receipts = check_receipts,
                                      .search = search,
                                      .is_writing = is_writing,
                                      .unload = close_queue};
    store->io = *io;
    add_connections(store);
    context_init(&store->context, journal, io->membership, io->txid, &lifecycle);
    create_parts(store);
    storage_set_store(journal, &store->interface);
    context_set_stalled(&store->context, false);
    return store;
}

static struct pg_connection *create_for_extra_maint(struct pipeline_settings settings)
{
    static const struct pg_role role = {"extra_maint", "pgque-amqp extra_maint", "2s"};
    settings.role = &role;
    settings.timeout_ms += EXTRA_MAINT_LONGEST_MS;
    return pipeline_create(&settings, NULL);
}

struct postgres_store *postgres_store_open(struct bootstrap *bootstrap, int64_t timeout_ms,
                                           size_t publish_lanes, struct event_base *base,
                                           struct journal *journal)
{
    static const struct pg_role indexer_role = {"indexer", "pgque-amqp indexer", "20ms"};
    static const struct pg_role search_role = {"search", "pgque-amqp search", "2s"};
    static const struct pg_role extra_role = {EXTRA_LANE_ROLE, "pgque-amqp writer-extra", "1s"};
    struct store_io io = {.fine_clock = fine_clock_create(base),
                          .membership = bootstrap->membership,
                          .txid = bootstrap->txid,
                          .timeout_ms = timeout_ms};
    struct pipeline_settings settings = {.membership = bootstrap->membership,
                                         .conninfo = bootstrap->conninfo,
                                         .timeout_ms = timeout_ms,
                                         .base = base,
                                         .clock = storage_clock(journal)};
    settings.sibling = io.extra_maint = create_for_extra_maint(settings);
    settings.role = &indexer_role;
    io.indexer = pipeline_create(&settings, NULL);
    settings.role = &search_role;
    io.search = pipeline_create(&settings, NULL);
    settings.role = &extra_role;
    while (io.extra_lane_count + 1 < publish_lanes)
        io.extra_lanes[io.extra_lane_count++] = pipeline_create(&settings, NULL);
    for (size_t role = 0; role < ROLE_COUNT && bootstrap->connections[role]; role++) {
        settings.role = &roles[role];
        settings.timeout_ms = role == ROLE_HEARTBEAT ? HEARTBEAT_TIMEOUT_MS : timeout_ms;
        io.connections[role] = pipeline_create(&settings, bootstrap->connections[role]);
        bootstrap->connections[role] = NULL;
    }
    return postgres_store_create(&io, journal);
}

static bool is_connected_up_to(const struct postgres_store *store, enum role last)
{
    for (size_t role = 0; role <= last && store->io.connections[role]; role++)
        if (!store->io.connections[role]->is_up && !store->io.connections[role]->is_renewing)
            return false;
    return true;
}

/* Extra lanes give up their connections while another is missing, which may lack room. */
void postgres_store_flush(struct postgres_store *store)
{
    renew_backends(store);
    writer_fit_connections(store->writer, is_connected_up_to(store, ROLE_HEARTBEAT) &&
                                              !store->context.is_stopping);
    writer_flush(store->writer);
    reader_flush(store->reader);
    receipt_checks_flush(store->receipt_checks);
    indexer_flush(store->indexer);
    offset_reader_flush(store->offset_reader);
    searcher_flush(store->searcher);
    vhost_loader_flush(store->loader);
    delayed_flush(store->delayed);
    ticker_flush(store->ticker);
}

bool postgres_store_is_healthy(const struct postgres_store *store)
{
    return is_connected_up_to(store, ROLE_TICKER) && context_is_ready(&store->context) &&
           !store->context.is_stalled && !store->context.is_in_doubt;
}

bool postgres_store_is_silent(const struct postgres_store *store)
{
    for (size_t role = 0; role < ROLE_COUNT && store->io.connections[role]; role++)
        if (context_now(&store->context) - store->io.connections[role]->answered_at < SILENT_MS)
            return false;
    return true;
}

int64_t postgres_store_lease(const struct postgres_store *store)
{
    return heartbeat_lease(store->heartbeat);
}

void postgres_store_refresh(struct postgres_store *store)
{
    heartbeat_hurry(store->heartbeat);
}

void postgres_store_show_lease(struct postgres_store *store, int64_t lease, int64_t term,
                               int64_t latest_term)
{
    lease_sign_renew(&store->lease_sign, lease, term, latest_term);
}

int64_t postgres_store_recorded_term(const struct postgres_store *store)
{
    return store->lease_sign.recorded_term;
}

void postgres_store_set_doubt(struct postgres_store *store, bool is_in_doubt)
{
    context_set_doubt(&store->context, is_in_doubt);
}

bool postgres_store_can_load(const struct postgres_store *store)
{
    return vhost_loader_is_free(store->loader) && !writer_is_amid_transaction(store->writer);
}

void postgres_store_load(struct postgres_store *store, const json_t *names)
{
    vhost_loader_load(store->loader, names);
}

bool postgres_store_is_at_rest(const struct postgres_store *store)
{
    return vhost_loader_is_free(store->loader) && writer_is_at_rest(store->writer) &&
           !delayed_is_fetching(store->delayed);
}

void postgres_store_give_up(struct postgres_store *store, struct bytes vhost)
{
    vhost_loader_give_up(store->loader, vhost);
}

const struct problem *postgres_store_failure(const struct postgres_store *store)
{
    return store->context.state == STORE_FAILED ? &store->context.problem : NULL;
}

void postgres_store_stop(struct postgres_store *store)
{
    if (store->context.is_stopping)
        return;
    store->clock_readings.stopping_since = context_now(&store->context);
    store->context.is_stopping = true;
    streams_review(&store->streams);
}

/* The next server could index the same events, but knows less of their order of commit. */
static bool awaits_offsets(const struct postgres_store *store)
{
    return indexer_is_busy(store->indexer) &&
           context_now(&store->context) - store->clock_readings.stopping_since < LAST_PASSES_MS;
}

bool postgres_store_has_stopped(const struct postgres_store *store)
{
    return writer_has_stopped(store->writer) &&
           !clock_readings_are_awaited(&store->clock_readings) && !awaits_offsets(store);
}

/* The writer goes first, as failing its changes calls the broker, which may call any part. */
static void destroy_parts(struct postgres_store *store)
{
    writer_destroy(store->writer);
    map_for_each (stored, &store->context.queues, struct stored_queue)
        close_queue(stored);
    receipt_checks_destroy(store->receipt_checks);
    vhost_loader_destroy(store->loader);
    if (store->heartbeat)
        heartbeat_destroy(store->heartbeat);
    maintenance_destroy(store->maintenance);
    extra_maint_destroy(store->extra_maint);
    ticker_destroy(store->ticker);
    watcher_destroy(store->watcher);
    delayed_destroy(store->delayed);
    searcher_destroy(store->searcher);
    indexer_destroy(store->indexer);
    offset_reader_destroy(store->offset_reader);
    reader_destroy(store->reader);
    streams_free(&store->streams);
    save_schedule_free(&store->saves);
}

void postgres_store_close(struct postgres_store *store)
{
    if (!store)
        return;
    struct pg_connection *const *all = store->all_connections;
    context_fail(&store->context, "the server is stopping");
    context_set_stalled(&store->context, true);
    for (size_t i = 0; i < store->connection_count; i++)
        all[i]->methods->close(all[i]);
    destroy_parts(store);
    for (size_t i = 0; i < store->connection_count; i++)
        all[i]->methods->destroy(all[i]);
    store->io.fine_clock->destroy(store->io.fine_clock);
    storage_set_ticking(store->context.journal, (struct ticking){0});
    storage_set_store(store->context.journal, NULL);
    context_free(&store->context);
    free(store);
}
