#include "store/reader/reader.h"

#include "store/pgque/backlog_locations.h"
#include "store/pgque/entry_addresses.h"
#include "store/pgque/queue_mode.h"
#include "store/reader/count.h"
#include "store/reader/paging.h"
#include "store/reader/retry.h"

/* Of short reads. Loads are few, as each may bring a window of messages into memory. */
enum { MOST_COUNTS = 64, MOST_LOADS = 2 };

enum { CATCH_UP_MS = 900, CATCH_UP_RANGES = 32 };

/* Between two queues that catch up. Among thousands, a count finds little in PostgreSQL's caches.
 */
enum { SHORTEST_PAUSE_MS = 10, LONGEST_PAUSE_MS = 50, QUEUES_FOR_A_MS = 200 };

/* How long a queue that nobody reads keeps the locations of its backlog. */
enum { LOCATIONS_KEPT_MS = 30000 };

struct reader {
    struct store_context *context;
    struct read_connections connections;
    struct list to_count;
    struct list to_catch_up; /* counted one at a time, so that no delivery waits behind them */
    struct list to_load;
    size_t short_counts; /* under way, as is the next */
    size_t short_loads;
    struct retries retries;
    struct timer pause_timer; /* while it is set, no queue catches up */
};

struct queue_reads {
    struct stored_queue *stored;
    struct reader *reader;
    struct list in_to_count;
    struct list in_to_catch_up;
    struct list in_to_load;
    struct count_state count;
    bool counts_again;
    struct pg_connection *counts_on; /* NULL with none under way, as is the next */
    struct pg_connection *loads_on;
    struct retry count_retry;
    struct retry load_retry;
    struct timer locations_timer;
    size_t others[READ_STATE_COUNT]; /* see reads_change_state */
};

static void on_pause_over(struct timer *timer)
{
    (void)timer;
}

struct reader *reader_create(struct store_context *context, struct read_connections connections)
{
    struct reader *reader = allocate(sizeof *reader);
    *reader = (struct reader){
        .context = context, .connections = connections, .pause_timer.fire = on_pause_over};
    retries_init(&reader->retries, context);
    list_init(&reader->to_count);
    list_init(&reader->to_catch_up);
    list_init(&reader->to_load);
    return reader;
}

void reader_destroy(struct reader *reader)
{
    assert(!reader->short_counts && !reader->short_loads);
    retries_free(&reader->retries);
    timer_cancel(reader->context->clock, &reader->pause_timer);
    free(reader);
}

static void on_locations_due(struct timer *timer)
{
    struct queue_reads *reads = CONTAINER_OF(timer, struct queue_reads, locations_timer);
    if (!reads->loads_on && storage_window(reads->stored->queue) == 0)
        backlogs_drop_locations(reads->stored);
    else if (backlogs_located_bytes(reads->stored))
        context_set_timer(reads->reader->context, timer, LOCATIONS_KEPT_MS);
}

void reads_create(struct reader *reader, struct stored_queue *stored)
{
    stored->reads = allocate(sizeof *stored->reads);
    *stored->reads = (struct queue_reads){
        .stored = stored, .reader = reader, .locations_timer.fire = on_locations_due};
    list_init(&stored->reads->in_to_count);
    list_init(&stored->reads->in_to_catch_up);
    list_init(&stored->reads->in_to_load);
    retry_init(&stored->reads->count_retry, &reader->retries, stored);
    retry_init(&stored->reads->load_retry, &reader->retries, stored);
}

void reads_close(struct stored_queue *stored)
{
    list_remove(&stored->reads->in_to_count);
    list_remove(&stored->reads->in_to_catch_up);
    list_remove(&stored->reads->in_to_load);
    retry_cancel(&stored->reads->count_retry);
    retry_cancel(&stored->reads->load_retry);
    timer_cancel(stored->context->clock, &stored->reads->locations_timer);
    storage_set_read_state(stored->queue, READS_WORK);
}

void reads_free(struct stored_queue *stored)
{
    assert(!stored->reads->counts_on && !stored->reads->loads_on);
    free(stored->reads);
}

void reader_count(struct stored_queue *stored)
{
    struct queue_reads *reads = stored->reads;
    if (reads->count.is_under_way)
        reads->counts_again = true;
    else if (!stored->is_closed && !retry_is_waiting(&reads->count_retry))
        list_enlist(&reads->reader->to_count, &reads->in_to_count);
}

void reader_catch_up(struct stored_queue *stored)
{
    struct queue_reads *reads = stored->reads;
    if (count_is_current(stored, &reads->count))
        mode_note_searched(stored, &stored->context->snapshot.finished);
    else if (mode_unsearched(stored)->count > CATCH_UP_RANGES)
        reader_count(stored);
    else if (!stored->is_closed)
        list_enlist(&reads->reader->to_catch_up, &reads->in_to_catch_up);
}

void reader_load(struct stored_queue *stored)
{
    if (!stored->is_closed)
        list_enlist(&stored->reads->reader->to_load, &stored->reads->in_to_load);
}

void reader_note_use(struct stored_queue *stored, const struct entry *entry)
{
    entry_addresses_note_use(stored, storage_entry(entry));
    if (entry_addresses_are_wanted(stored))
        reader_load(stored);
}

bool reader_is_counting(const struct stored_queue *stored)
{
    return stored->reads->count.is_under_way;
}

bool reader_is_counted(const struct stored_queue *stored)
{
    return !reader_is_counting(stored) && !retry_is_waiting(&stored->reads->count_retry) &&
           !list_is_linked(&stored->reads->in_to_count);
}

uint64_t reader_counted_epoch(const struct stored_queue *stored)
{
    return stored->reads->count.epoch;
}

bool reader_awaits_count(const struct stored_queue *stored)
{
    return stored->reads->counts_on || list_is_linked(&stored->reads->in_to_count);
}

static void show_state(const struct stored_queue *stored)
{
    const struct queue_reads *reads = stored->reads;
    enum read_state counts = retry_state(&reads->count_retry);
    enum read_state loads = retry_state(&reads->load_retry);
    enum read_state others = reads->others[READS_FAIL]     ? READS_FAIL
                             : reads->others[READS_LOCKED] ? READS_LOCKED
                                                           : READS_WORK;
    storage_set_read_state(stored->queue, (enum read_state)greater(greater(counts, loads), others));
}

void reads_change_state(struct stored_queue *stored, enum read_state from, enum read_state to)
{
    stored->reads->others[from] -= from != READS_WORK;
    stored->reads->others[to] += to != READS_WORK;
    show_state(stored);
}

static void note_outcome(struct retry *retry, const struct failure *failure)
{
    struct stored_queue *stored = retry->stored;
    if (!stored_queue_is_live(stored))
        return;
    retry_note_outcome(retry, failure);
    show_state(stored);
}

static bool is_short(const struct reader *reader, const struct pg_connection *connection)
{
    return connection == reader->connections.for_short;
}

static void on_counted(struct stored_queue *stored, const struct failure *failure, bool needs_more)
{
    struct queue_reads *reads = stored->reads;
    reads->reader->short_counts -= is_short(reads->reader, reads->counts_on);
    reads->counts_on = NULL;
    note_outcome(&reads->count_retry, failure);
    if (needs_more || reads->counts_again)
        reader_count(stored);
    reads->counts_again = false;
}

static void start_count(struct queue_reads *reads)
{
    struct reader *reader = reads->reader;
    list_remove(&reads->in_to_catch_up);
    if (!stored_queue_is_live(reads->stored) || retry_is_waiting(&reads->count_retry))
        return;
    if (reads->counts_on) { /* a long one, under way when it asked to catch up */
        reads->counts_again = true;
        return;
    }
    reads->counts_on = count_start(reads->stored, &reads->count, &reader->connections, on_counted);
    reader->short_counts += is_short(reader, reads->counts_on);
    if (!reads->counts_on)
        note_outcome(&reads->count_retry, NULL);
}

static void catch_up_next(struct reader *reader)
{
    int64_t pause = (int64_t)map_count(&reader->context->queues) / QUEUES_FOR_A_MS;
    pause = lesser(greater(pause, SHORTEST_PAUSE_MS), LONGEST_PAUSE_MS);
    list_for_each (reads, &reader->to_catch_up, struct queue_reads, in_to_catch_up) {
        if (reader->short_counts || timer_is_set(&reader->pause_timer))
            return;
        int64_t early = reads->count.started_at + CATCH_UP_MS - context_now(reader->context);
        if (early > 0) {
            context_set_timer(reader->context, &reader->pause_timer, early);
            return;
        }
        start_count(reads);
        if (reads->counts_on)
            context_set_timer(reader->context, &reader->pause_timer, pause);
    }
}

static void start_counts(struct reader *reader)
{
    for (struct queue_reads *reads;
         reader->short_counts < MOST_COUNTS &&
         (reads = LIST_POP(&reader->to_count, struct queue_reads, in_to_count));)
        start_count(reads);
    catch_up_next(reader);
}

static void on_loaded(struct stored_queue *stored, const struct failure *failure)
{
    struct queue_reads *reads = stored->reads;
    reads->reader->short_loads -= is_short(reads->reader, reads->loads_on);
    reads->loads_on = NULL;
    note_outcome(&reads->load_retry, failure);
    if (!failure && page_request_is_owed(stored))
        reader_load(stored);
}

static void start_load(struct queue_reads *reads)
{
    struct reader *reader = reads->reader;
    reads->loads_on = page_request_start(reads->stored, &reader->connections, on_loaded);
    reader->short_loads += is_short(reader, reads->loads_on);
    if (!reads->loads_on)
        note_outcome(&reads->load_retry, NULL);
    else if (reads->stored->options.max_priority)
        context_set_timer(reader->context, &reads->locations_timer, LOCATIONS_KEPT_MS);
}

static void start_loads(struct reader *reader)
{
    struct list waiting;
    list_take_all(&waiting, &reader->to_load);
    for (struct queue_reads *reads; (reads = LIST_POP(&waiting, struct queue_reads, in_to_load));) {
        if (!stored_queue_is_live(reads->stored))
            continue;
        backlogs_load_cached(reads->stored);
        if (reads->loads_on || retry_is_waiting(&reads->load_retry))
            continue; /* it asks again when that ends */
        if (reader->short_loads < MOST_LOADS) {
            start_load(reads);
            continue;
        }
        /* It and the rest keep their places, ahead of those that asked meanwhile. */
        list_remove(&reads->in_to_load);
        list_insert_after(&waiting, &reads->in_to_load);
        list_insert_all_after(&reader->to_load, &waiting);
    }
}

static void start_retry(struct reader *reader)
{
    struct retry *retry = retries_next(&reader->retries);
    if (retry && retry == &retry->stored->reads->count_retry)
        reader_count(retry->stored);
    else if (retry)
        reader_load(retry->stored);
}

/* They can be searched for again, and so must not keep publishers blocked. */
static void drop_locations_if_full(struct store_context *context)
{
    if (!context->meter->located || !memory_is_full(context->meter))
        return;
    map_for_each (stored, &context->queues, struct stored_queue)
        backlogs_drop_locations(stored);
}

void reader_flush(struct reader *reader)
{
    drop_locations_if_full(reader->context);
    if (!context_is_ready(reader->context) || !reader->connections.for_short->is_up)
        return;
    start_retry(reader);
    if (snapshot_is_known(&reader->context->snapshot))
        start_counts(reader);
    start_loads(reader);
}
