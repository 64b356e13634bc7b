#include "store/reader/delayed.h"

#include "base/memory.h"
#include "store/reader/due_rows.h"
#include "store/reader/hand_overs.h"

enum {
    RETRY_MS = 200,
    AWAIT_RELEASES_MS = 100, /* then the other exchanges go on */
    /* A fetch from the start finds rows that were changed by hand. It pays for the dead rows. */
    RESCAN_PAUSE_MS = 1000,
    RESCAN_PAUSE_FOR_EACH_MS = 500,
};

#define START ((struct place){0, 0})
#define END ((struct place){INT64_MAX, INT64_MAX})

struct fetch {
    struct source *source; /* NULL for the common fetch */
    int64_t first_due;
    struct place end; /* up to which it sees all rows, unless it reaches a limit */
    int64_t asked_at;
    bool is_rescan;
};

struct delayed {
    struct store_context *context;
    struct pg_connection *connection;
    struct hand_overs hand_overs;
    struct timer timer; /* only wakes the loop */
    uint64_t generation;
    struct sources sources;
    struct place lowest_new; /* of the rows that have come since the last fetch was sent */
    bool is_fetching;
    struct fetch fetch;

    /* The common fetch. */
    struct place place;
    int64_t next_due; /* a `due_ms` */
    int64_t fetched_at;
    int64_t retry_at;

    bool wants_rescan;
    int64_t rescan_at;
};

static struct place lower_place(struct place one, struct place other)
{
    return (struct place){lesser(one.id, other.id), lesser(one.due, other.due)};
}

void delayed_note_complete(struct delayed *delayed, const struct change *change, bool has_committed)
{
    if (change->kind != CHANGE_DELAY || !has_committed)
        return;
    delayed->next_due = lesser(delayed->next_due, change->stored_due);
    delayed->lowest_new.due = lesser(delayed->lowest_new.due, change->stored_due);
}

void delayed_start_over(struct delayed *delayed)
{
    delayed->next_due = 0;
    delayed->lowest_new = START;
}

bool delayed_poll(struct delayed *delayed, int64_t next_hand_over)
{
    struct hand_overs *hand_overs = &delayed->hand_overs;
    bool may_have_new =
        next_hand_over != hand_overs->next_id || hand_overs->next_id > hand_overs->first_open;
    hand_overs->is_wanted |= may_have_new;
    delayed->wants_rescan = true;
    return may_have_new;
}

static void on_polled(struct hand_overs *hand_overs)
{
    struct delayed *delayed = CONTAINER_OF(hand_overs, struct delayed, hand_overs);
    if (hand_overs->next_id > delayed->place.id)
        delayed->next_due = 0;
}

static void take_common_rows(struct delayed *delayed, PGresult *const *results)
{
    int64_t now = context_now(delayed->context);
    if (delayed->fetch.is_rescan)
        delayed->rescan_at =
            now + RESCAN_PAUSE_MS + RESCAN_PAUSE_FOR_EACH_MS * (now - delayed->fetch.asked_at);
    if (release_due_rows(&delayed->sources, results[0], &delayed->place, delayed->fetch.end)) {
        delayed->next_due = 0;
        return;
    }
    struct row row = row_of(results[1], 0);
    delayed->next_due = lesser(delayed->next_due, row_integer(&row));
    delayed->place = delayed->fetch.end;
}

static bool is_stopping(const struct store_context *context)
{
    return context->is_stopping || storage_broker_is_stopping(context->journal);
}

/* Whether it may have rows that were committed with earlier ones, which lie before its start. */
static bool might_overtake(const struct delayed *delayed, const PGresult *rows)
{
    return PQntuples(rows) && delayed->lowest_new.due < delayed->fetch.first_due;
}

static void on_fetched(void *argument, PGresult *const *results, const struct failure *failure)
{
    struct delayed *delayed = argument;
    struct store_context *context = delayed->context;
    delayed->is_fetching = false;
    if (failure)
        context_report(context, "read delayed messages", failure);
    if (failure || is_stopping(context)) {
        delayed->next_due = 0;
        delayed->retry_at = context_now(context) + RETRY_MS;
    } else if (might_overtake(delayed, results[0])) {
        delayed->next_due = 0;
    } else if (delayed->fetch.source) {
        source_catch_up(delayed->fetch.source, results[0], delayed->fetch.end);
    } else {
        take_common_rows(delayed, results);
    }
}

/* A row can be due before its commit, and so come in behind a place. */
static void go_back_for_new_rows(struct delayed *delayed)
{
    delayed->place = lower_place(delayed->place, delayed->lowest_new);
    map_for_each (source, &delayed->sources.by_key, struct source)
        source->place = lower_place(source->place, delayed->lowest_new);
    delayed->lowest_new = END;
}

/* Asks for the rows of `source`, or if that is NULL for those of all exchanges but `keys`. */
static void send_fetch(struct delayed *delayed, struct source *source, struct array *keys)
{
    struct store_context *context = delayed->context;
    go_back_for_new_rows(delayed);
    struct place start = source ? source->place : delayed->place;
    int64_t reached = due_time_reached(&context->database_clock, context_now(context));
    delayed->is_fetching = true;
    delayed->fetch = (struct fetch){.source = source,
                                    .first_due = start.due,
                                    .end = {delayed->hand_overs.first_open, reached + 1},
                                    .asked_at = context_now(context),
                                    .is_rescan = start.due == 0};
    struct parameters parameters = {0};
    parameter_vhosts(&parameters, context);
    parameter_blobs(&parameters, keys);
    parameter_integer(&parameters, source != NULL);
    parameter_integer(&parameters, start.id);
    parameter_integer(&parameters, start.due);
    parameter_integer(&parameters, reached);
    parameter_integer(&parameters, MOST_DUE_ROWS);
    parameter_integer(&parameters, MOST_DUE_BYTES);
    pg_send(delayed->connection, "due_messages", &parameters);
    if (!source) {
        parameter_vhosts(&parameters, context);
        parameter_integer(&parameters, reached);
        pg_send(delayed->connection, "next_due", &parameters);
    }
    pg_commit(delayed->connection, on_fetched, delayed);
}

static void fetch_own(struct delayed *delayed, struct source *source)
{
    struct array keys = {0};
    array_add_text(&keys, source->key);
    source->fetched_at = context_now(delayed->context);
    send_fetch(delayed, source, &keys);
}

static void fetch_common(struct delayed *delayed)
{
    struct array keys = {0};
    map_for_each (source, &delayed->sources.by_key, struct source) {
        source->is_behind = true;
        array_add_text(&keys, source->key);
    }
    delayed->next_due = NEVER;
    delayed->fetched_at = context_now(delayed->context);
    send_fetch(delayed, NULL, &keys);
}

static int64_t common_fetch_time(const struct delayed *delayed)
{
    int64_t time = due_time_from_stored(&delayed->context->database_clock, delayed->next_due);
    int64_t awaited_until = delayed->fetched_at + AWAIT_RELEASES_MS;
    map_for_each (source, &delayed->sources.by_key, struct source)
        if (!source->is_behind && time < awaited_until)
            return awaited_until;
    return time;
}

/* Sends the fetch whose turn it is, if one is due. Otherwise returns when one will be. */
static int64_t fetch_next(struct delayed *delayed)
{
    int64_t now = context_now(delayed->context);
    int64_t wake_at = NEVER;
    struct source *next = NULL;
    map_for_each (source, &delayed->sources.by_key, struct source) {
        if (source_is_busy(source))
            continue;
        if (!source->is_behind)
            source_free(source);
        else if (source->retry_at > now)
            wake_at = lesser(wake_at, source->retry_at);
        else if (!next || source->fetched_at < next->fetched_at)
            next = source;
    }
    int64_t common_time = common_fetch_time(delayed);
    if (common_time <= now && (!next || delayed->fetched_at <= next->fetched_at))
        fetch_common(delayed);
    else if (next)
        fetch_own(delayed, next);
    return delayed->is_fetching ? NEVER : lesser(wake_at, common_time);
}

/* Returns when to look again. */
static int64_t review_rescan(struct delayed *delayed)
{
    if (delayed->generation != delayed->context->generation) {
        delayed->generation = delayed->context->generation;
        hand_overs_forget(&delayed->hand_overs);
        delayed_start_over(delayed);
    }
    if (delayed->wants_rescan && !delayed->is_fetching &&
        delayed->rescan_at <= context_now(delayed->context)) {
        delayed->wants_rescan = false;
        delayed_start_over(delayed);
    }
    return delayed->wants_rescan && !delayed->is_fetching ? delayed->rescan_at : NEVER;
}

void delayed_flush(struct delayed *delayed)
{
    struct store_context *context = delayed->context;
    if (is_stopping(context) || !context_is_ready(context) || !context->database_clock.is_known)
        return;
    int64_t wake_at = review_rescan(delayed);
    wake_at = lesser(wake_at, hand_overs_flush(&delayed->hand_overs));
    if (delayed->retry_at > context_now(context))
        wake_at = lesser(wake_at, delayed->retry_at);
    else if (!delayed->is_fetching && delayed->connection->is_up)
        wake_at = lesser(wake_at, fetch_next(delayed));
    timer_set(context->clock, &delayed->timer, wake_at);
}

bool delayed_is_fetching(const struct delayed *delayed)
{
    return delayed->is_fetching;
}

static void on_timer(struct timer *timer)
{
    (void)timer;
}

struct delayed *delayed_create(struct store_context *context, struct pg_connection *fetching,
                               struct pg_connection *polling)
{
    struct delayed *delayed = allocate(sizeof *delayed);
    *delayed = (struct delayed){
        .context = context,
        .connection = fetching,
        .sources.context = context,
        .hand_overs = {.context = context, .connection = polling, .polled = on_polled},
        .timer.fire = on_timer};
    return delayed;
}

void delayed_destroy(struct delayed *delayed)
{
    map_for_each (source, &delayed->sources.by_key, struct source)
        source_free(source);
    hand_overs_free(&delayed->hand_overs);
    timer_cancel(delayed->context->clock, &delayed->timer);
    free(delayed);
}
