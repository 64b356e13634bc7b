/* Takes the queues' requests in turn, and counts. feed.c does the reading. */
#include "store/reader.h"

#include "broker/flow.h"
#include "store/backlog.h"
#include "store/feed.h"
#include "store/intake.h"
#include "store/state.h"

/* Feeds are few, as each may bring a window of messages into memory. */
enum { MOST_COUNTS = 64, MOST_FEEDS = 2 };

struct count {
    struct stored_queue *stored;
    struct range_set txids;
    bool is_claim;   /* of what the queue took while its intake is not open */
    bool only_looks; /* for events that are not AMQP's, and need a tick */
    uint64_t epoch;
    uint64_t generation;
};

static void on_retry_due(struct timer *timer)
{
    struct postgres_store *store = CONTAINER_OF(timer, struct postgres_store, reader.retry_timer);
    map_for_each (stored, &store->queues, struct stored_queue) {
        if (!stored->has_failed_read)
            continue;
        stored->has_failed_read = false;
        reader_count(stored);
        reader_feed(stored);
    }
}

void reader_init(struct postgres_store *store)
{
    list_init(&store->reader.to_count);
    list_init(&store->reader.to_catch_up);
    list_init(&store->reader.to_feed);
    store->reader.retry_timer.fire = on_retry_due;
}

void reader_free(struct postgres_store *store)
{
    pipeline_destroy(store->reader.pipeline);
    store->reader.pipeline = NULL;
    timer_cancel(&store->broker->clock, &store->reader.retry_timer);
}

void reader_note_failure(struct stored_queue *stored, const struct failure *failure)
{
    enum { RETRY_MS = 250 };
    struct postgres_store *store = stored->store;
    if (!stored_queue_is_live(stored))
        return;
    store_report(store, "read", failure);
    stored->has_failed_read = true;
    timer_set_by(&store->broker->clock, &store->reader.retry_timer, store_now(store) + RETRY_MS);
}

void reader_count(struct stored_queue *stored)
{
    if (stored->is_counting)
        stored->counts_again = true;
    else if (!stored->is_closed && !stored->has_failed_read)
        list_enlist(&stored->store->reader.to_count, &stored->in_to_count);
}

static bool has_seen_all_others(const struct stored_queue *stored)
{
    return stored->counted_epoch == stored->store->watcher.epoch && !stored->is_counting;
}

void reader_catch_up(struct stored_queue *stored)
{
    if (has_seen_all_others(stored))
        range_set_remove_all(intake_watched(stored), &stored->store->watcher.finished);
    else if (!stored->is_closed)
        list_enlist(&stored->store->reader.to_catch_up, &stored->in_to_catch_up);
}

void reader_feed(struct stored_queue *stored)
{
    if (!stored->is_closed && !stored->has_failed_read)
        list_enlist(&stored->store->reader.to_feed, &stored->in_to_feed);
}

static void apply_count(const struct count *count, const PGresult *result)
{
    struct stored_queue *stored = count->stored;
    for (int i = 0; i < PQntuples(result); i++) {
        struct row row = row_of(result, i);
        uint8_t level = (uint8_t)row_integer(&row);
        struct tally found;
        found.count = row_integer(&row);
        found.bytes = row_integer(&row);
        int64_t first_id = row_integer(&row);
        int64_t last_id = row_integer(&row);
        if (!count->only_looks)
            backlog_count(stored, level, found);
        if (last_id - first_id + 1 == found.count)
            range_set_remove(&stored->unseen_ids, first_id, last_id + 1);
    }
    range_set_remove_all(count->only_looks ? &stored->intake.watched : &stored->uncounted,
                         &count->txids);
    if (count->is_claim) {
        stored->counts_again = true;
        queue_mark_unsaved(stored->queue);
        intake_note_count(stored);
        return;
    }
    stored->counted_epoch = count->epoch;
    if (PQntuples(result)) {
        stored_queue_note_events(stored);
        queue_schedule(stored->queue);
    }
}

static void on_counted(void *context, PGresult *const *results, const struct failure *failure)
{
    struct count *count = context;
    struct stored_queue *stored = count->stored;
    stored->store->reader.counts_under_way--;
    stored->is_counting = false;
    if (failure)
        reader_note_failure(stored, failure);
    else if (stored_queue_is_live(stored) && count->generation == stored->store->generation)
        apply_count(count, results[0]);
    if (stored->counts_again)
        reader_count(stored);
    stored->counts_again = false;
    range_set_free(&count->txids);
    free(count);
    stored_queue_release(stored);
}

static void send_count(struct stored_queue *stored)
{
    struct postgres_store *store = stored->store;
    const struct range_set *finished = &store->watcher.finished;
    list_remove(&stored->in_to_catch_up);
    bool is_open = intake_is_open(stored);
    bool is_claim = !is_open && !stored->intake.is_frozen &&
                    range_set_least_shared(&stored->uncounted, finished) != RANGE_OPEN;
    struct range_set *source = is_claim ? &stored->uncounted : intake_watched(stored);
    struct range_set txids = {0};
    range_set_assign(&txids, source);
    range_set_keep(&txids, finished);
    if (!is_claim && (txids.count == 0 || has_seen_all_others(stored))) {
        range_set_remove_all(source, &txids);
        stored->counted_epoch = store->watcher.epoch;
        range_set_free(&txids);
        return;
    }
    struct count *count = allocate(sizeof *count);
    *count = (struct count){.stored = stored_queue_retain(stored),
                            .txids = txids,
                            .is_claim = is_claim,
                            .only_looks = !is_open && !is_claim,
                            .epoch = store->watcher.epoch,
                            .generation = store->generation};
    stored->is_counting = true;
    store->reader.counts_under_way++;
    struct parameters parameters = {0};
    parameter_bytes(&parameters, stored->name);
    parameter_set(&parameters, &txids);
    parameter_levels(&parameters, stored);
    pipeline_send(store->reader.pipeline, "count", &parameters);
    pipeline_commit(store->reader.pipeline, on_counted, count);
}

void reader_flush(struct postgres_store *store)
{
    struct reader *reader = &store->reader;
    if (!store->is_in_step || !pipeline_is_up(reader->pipeline))
        return;
    struct stored_queue *stored;
    while (store->watcher.finished.count && reader->counts_under_way < MOST_COUNTS &&
           (stored = LIST_POP(&reader->to_count, struct stored_queue, in_to_count)))
        if (stored_queue_is_live(stored))
            send_count(stored);
    while (store->watcher.finished.count && reader->counts_under_way == 0 &&
           (stored = LIST_POP(&reader->to_catch_up, struct stored_queue, in_to_catch_up)))
        if (stored_queue_is_live(stored) && !stored->has_failed_read)
            send_count(stored);

    struct list waiting;
    list_take_all(&waiting, &reader->to_feed);
    while ((stored = LIST_POP(&waiting, struct stored_queue, in_to_feed))) {
        if (!stored_queue_is_live(stored))
            continue;
        backlogs_hand_over(stored);
        if (stored->is_feeding)
            continue; /* it is scheduled when that ends, and asks again */
        if (reader->feeds_under_way < MOST_FEEDS) {
            feed_start(stored);
            continue;
        }
        /* It and the rest keep their places, ahead of those that asked meanwhile. */
        list_remove(&stored->in_to_feed);
        list_insert_after(&waiting, &stored->in_to_feed);
        list_insert_all_after(&reader->to_feed, &waiting);
    }
}
