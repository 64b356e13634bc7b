#include "store/reader/paging.h"

#include "base/memory.h"
#include "store/pgque/backlog.h"
#include "store/pgque/event.h"
#include "store/pgque/loss.h"

enum {
    SLICE_EVENTS = 16384,
    PAGE_BYTES = 128 << 10,
    MOST_PAGES = 16384,
    PAGE_NUMBERS = sizeof(struct page) / sizeof(int64_t),
    MOST_FETCHED = 8192,
    LEAST_ENVELOPE_BYTES = 256 << 10, /* that a fetch may bring, whatever the window */
    SHORT_READ_BYTES = 5 << 20,       /* more than a window of small messages */
    KEYS_AT_ONCE = 4096,
};

struct page_request {
    struct stored_queue *stored;
    const struct read_connections *connections;
    bool may_be_long;
    page_request_done_fn *done;
    uint64_t generation;
    uint64_t store_generation;
    void (*apply)(struct page_request *request, const PGresult *result);
    uint8_t level;
    size_t pages;   /* to plan at most, or being read */
    int64_t events; /* in the pages being read */
    struct entry **entries;
    struct event_key *keys; /* as the entries had them; they may be copied forward meanwhile */
    size_t entry_count;
};

static void on_done(void *context, PGresult *const *results, const struct failure *failure)
{
    struct page_request *request = context;
    struct stored_queue *stored = request->stored;
    request->done(stored, failure);
    if (!failure && stored_queue_is_live(stored) &&
        request->generation == backlogs_generation(stored) &&
        request->store_generation == stored->context->generation)
        request->apply(request, results[0]);
    for (size_t i = 0; i < request->entry_count; i++)
        if (request->entries[i])
            storage_unpin(stored->queue, request->entries[i]);
    storage_wake(stored->queue);
    free(request->entries);
    free(request->keys);
    free(request);
    stored_queue_release(stored);
}

static struct pg_connection *send_request(struct page_request model, const char *statement,
                                          struct parameters *parameters)
{
    struct page_request *request = allocate(sizeof *request);
    *request = model;
    stored_queue_retain(request->stored);
    request->generation = backlogs_generation(request->stored);
    request->store_generation = request->stored->context->generation;
    struct pg_connection *connection = read_connection(model.connections, model.may_be_long);
    pg_send(connection, statement, parameters);
    pg_commit(connection, on_done, request);
    return connection;
}

static struct stored_message message_in(const struct stored_queue *stored, const PGresult *result,
                                        int index)
{
    return event_read_in(stored, row_of(result, index));
}

/* The rows are in order of key. */
static int find_row(const PGresult *result, struct event_key key)
{
    for (int low = 0, high = PQntuples(result); low < high;) {
        int middle = (low + high) / 2;
        struct row row = row_of(result, middle);
        int64_t txid = row_integer(&row);
        int64_t id = row_integer(&row);
        if (txid == key.txid && id == key.id)
            return middle;
        if (txid < key.txid || (txid == key.txid && id < key.id))
            low = middle + 1;
        else
            high = middle;
    }
    return -1;
}

/* The fetch had no room for the event, which the queue asks for again. */
static bool has_only_key(const PGresult *result, int index)
{
    enum { TIME_COLUMN = 2 };
    return PQgetisnull(result, index, TIME_COLUMN);
}

static void apply_fetch(struct page_request *request, const PGresult *result)
{
    struct stored_queue *stored = request->stored;
    int64_t missing = 0;
    for (size_t i = 0; i < request->entry_count; i++) {
        struct entry *entry = request->entries[i];
        int index = find_row(result, request->keys[i]);
        bool was_copied = storage_entry(entry).event.txid != request->keys[i].txid;
        if (index < 0 ? was_copied : has_only_key(result, index))
            continue;
        missing += index < 0 && !storage_is_settled(entry);
        storage_page_in(stored->queue, entry,
                        index < 0 ? (struct stored_message){0} : message_in(stored, result, index));
        request->entries[i] = NULL;
    }
    loss_report(stored, missing);
}

static struct pg_connection *start_fetch(struct page_request request)
{
    request.apply = apply_fetch;
    request.entries = allocate(MOST_FETCHED * sizeof(struct entry *));
    request.entry_count =
        storage_choose_paged_out(request.stored->queue, request.entries, MOST_FETCHED);
    if (request.entry_count == 0) {
        free(request.entries);
        return NULL;
    }
    request.keys = allocate(request.entry_count * sizeof *request.keys);
    struct range_set txids = {0};
    struct array ids = {0};
    size_t bytes = 0;
    for (size_t i = 0; i < request.entry_count; i++) {
        request.keys[i] = storage_entry(request.entries[i]).event;
        range_set_add(&txids, request.keys[i].txid, request.keys[i].txid + 1);
        array_add_integer(&ids, request.keys[i].id);
        bytes += storage_entry(request.entries[i]).size;
    }
    request.may_be_long = bytes > SHORT_READ_BYTES;
    struct parameters parameters = {0};
    parameter_bytes(&parameters, request.stored->name);
    parameter_set(&parameters, &txids);
    parameter_integers(&parameters, &ids);
    parameter_integer(&parameters, (int64_t)storage_largest_read(request.stored->queue));
    parameter_integer(
        &parameters, greater((int64_t)storage_window(request.stored->queue), LEAST_ENVELOPE_BYTES));
    range_set_free(&txids);
    return send_request(request, "fetch", &parameters);
}

static void apply_read(struct page_request *request, const PGresult *result)
{
    struct stored_queue *stored = request->stored;
    if (PQntuples(result) != request->events) { /* the rows have moved, as in a VACUUM FULL */
        backlog_drop_plan(stored, request->level);
        return;
    }
    for (int i = 0; i < PQntuples(result); i++)
        backlog_load(stored, request->level, message_in(stored, result, i));
    backlog_end_pages(stored, request->level, request->pages);
}

/* The first pages that lie in one table and fit into `room`, as one. There is at least one. */
static struct page join_pages(const struct backlog *backlog, size_t room, size_t *pages)
{
    struct page span = *RING_AT(&backlog->pages, 0, struct page);
    for (*pages = 1; *pages < backlog->pages.count; ++*pages) {
        const struct page *page = RING_AT(&backlog->pages, *pages, struct page);
        if (page->table != span.table || (size_t)(span.bytes + page->bytes) > room)
            break;
        span.last_id = page->last_id;
        span.events += page->events;
        span.bytes += page->bytes;
        span.first_block =
            page->first_block < span.first_block ? page->first_block : span.first_block;
        span.last_block = page->last_block > span.last_block ? page->last_block : span.last_block;
    }
    return span;
}

/* Names the events from the backlog's place in its slice up to `last_id`. */
static void parameter_span(struct parameters *parameters, const struct page_request *request,
                           int64_t last_id)
{
    const struct backlog *backlog = backlog_at(request->stored, request->level);
    parameter_bytes(parameters, request->stored->name);
    parameter_set(parameters, &backlog->slice);
    parameter_integer(parameters, backlog->after_id);
    parameter_integer(parameters, last_id);
    parameter_integer(parameters, request->level);
    parameter_levels(parameters, request->stored);
}

static struct pg_connection *start_read(struct page_request request, size_t room)
{
    struct page span = join_pages(backlog_at(request.stored, request.level), room, &request.pages);
    request.apply = apply_read;
    request.events = span.events;
    request.may_be_long = span.bytes > SHORT_READ_BYTES;
    struct parameters parameters = {0};
    parameter_span(&parameters, &request, span.last_id);
    parameter_integer(&parameters, span.table);
    parameter_integer(&parameters, span.first_block);
    parameter_integer(&parameters, span.last_block);
    int64_t largest = (int64_t)storage_largest_read(request.stored->queue);
    if (span.bytes > largest) /* or else no event is too large, and the test for it is saved */
        parameter_integer(&parameters, largest);
    else
        parameter_owned(&parameters, NULL, 0);
    return send_request(request, "read", &parameters);
}

static void apply_keys(struct page_request *request, const PGresult *result)
{
    for (int i = 0; i < PQntuples(result); i++) {
        struct row row = row_of(result, i);
        struct saved_entry entry = {.level = request->level};
        entry.event.txid = row_integer(&row);
        entry.event.id = row_integer(&row);
        entry.size = (uint32_t)row_integer(&row);
        entry.deliveries = (uint32_t)row_integer(&row);
        backlog_load_key(request->stored, entry);
    }
    backlog_end_pages(request->stored, request->level, request->pages);
}

static struct pg_connection *start_read_keys(struct page_request request)
{
    const struct ring *pages = &backlog_at(request.stored, request.level)->pages;
    const struct page *page;
    do {
        page = RING_AT(pages, request.pages++, struct page);
        request.events += page->events;
    } while (request.pages < pages->count && request.events < KEYS_AT_ONCE);
    request.apply = apply_keys;
    struct parameters parameters = {0};
    parameter_span(&parameters, &request, page->last_id);
    return send_request(request, "read_keys", &parameters);
}

static void apply_correction(struct page_request *request, const PGresult *result)
{
    struct row row = row_of(result, 0);
    int64_t count = row_integer(&row);
    backlog_correct(request->stored, request->level, (struct tally){count, row_integer(&row)});
}

static void parameter_shared(struct parameters *parameters, const struct range_set *a,
                             const struct range_set *b)
{
    struct range_set shared = {0};
    range_set_assign(&shared, a);
    range_set_keep(&shared, b);
    parameter_set(parameters, &shared);
    range_set_free(&shared);
}

static struct pg_connection *start_correction(struct page_request request)
{
    const struct backlog *backlog = backlog_at(request.stored, request.level);
    request.apply = apply_correction;
    request.may_be_long = backlog->doubtful.tally.count > SLICE_EVENTS;
    struct parameters parameters = {0};
    parameter_bytes(&parameters, request.stored->name);
    parameter_shared(&parameters, &backlog->unread, &backlog->doubtful.txids);
    parameter_shared(&parameters, &backlog->slice, &backlog->doubtful.txids);
    parameter_integer(&parameters, backlog->after_id);
    parameter_integer(&parameters, request.level);
    parameter_levels(&parameters, request.stored);
    return send_request(request, "count_unread", &parameters);
}

static void apply_plan(struct page_request *request, const PGresult *result)
{
    struct row row = row_of(result, 0);
    struct range_set slice = {0};
    row_set(&row, &slice);
    int64_t after_tick = row_integer(&row);
    struct integers numbers = row_integers(&row);
    struct ring pages = {0};
    for (size_t at = 0; at + PAGE_NUMBERS <= numbers.count; at += PAGE_NUMBERS)
        *RING_PUSH(&pages, struct page) = (struct page){
            integer_at(numbers, at),     integer_at(numbers, at + 1), integer_at(numbers, at + 2),
            integer_at(numbers, at + 3), integer_at(numbers, at + 4), integer_at(numbers, at + 5)};
    backlog_set_plan(request->stored, request->level, &slice, after_tick, pages,
                     pages.count < request->pages);
    range_set_free(&slice);
}

static struct pg_connection *start_plan(struct page_request request, size_t room, size_t most_pages)
{
    struct stored_queue *stored = request.stored;
    const struct backlog *backlog = backlog_at(stored, request.level);
    bool is_new = backlog->slice.count == 0;
    struct range_set readable = {0};
    if (is_new)
        backlog_readable(stored, backlog, &readable);
    if (is_new && readable.count == 0) {
        range_set_free(&readable);
        backlog_exhaust(stored, request.level);
        storage_schedule(stored->queue);
        return NULL;
    }
    request.apply = apply_plan;
    request.may_be_long |= backlog->on_disk.count > SLICE_EVENTS; /* no tick may cut the slice */
    request.pages = most_pages;
    struct parameters parameters = {0};
    parameter_bytes(&parameters, stored->name);
    parameter_set(&parameters, is_new ? &readable : &backlog->slice);
    parameter_integer(&parameters, backlog->after_tick);
    parameter_integer(&parameters,
                      is_new && backlog->on_disk.count > SLICE_EVENTS ? SLICE_EVENTS : 0);
    parameter_integer(&parameters, is_new ? BEFORE_ALL_IDS : backlog->after_id);
    parameter_integer(&parameters, request.level);
    parameter_levels(&parameters, stored);
    parameter_integer(&parameters, (int64_t)(room < PAGE_BYTES ? room : PAGE_BYTES));
    parameter_integer(&parameters, (int64_t)request.pages);
    range_set_free(&readable);
    return send_request(request, "plan", &parameters);
}

static int doubtful_level(const struct stored_queue *stored)
{
    int level = stored->options.max_priority;
    for (const struct backlog *backlog; level >= 0; level--)
        if ((backlog = backlog_at(stored, (unsigned)level)) && backlog->doubtful.tally.count)
            break;
    return level;
}

/* Gives the backlog's next events to a queue that has room for them. */
static struct pg_connection *start_load(struct page_request request)
{
    struct stored_queue *stored = request.stored;
    for (int level = stored->options.max_priority; level >= 0; level--) {
        const struct backlog *backlog = backlog_at(stored, (unsigned)level);
        request.level = (uint8_t)level;
        size_t room =
            backlog && backlog->on_disk.count ? storage_room(stored->queue, request.level) : 0;
        if (room && backlog->pages.count)
            return start_read(request, room);
        if (room)
            return start_plan(request, room, storage_window(stored->queue) ? MOST_PAGES : 1);
    }
    return NULL;
}

/* Nobody waits for keys, and their slice may be all the traffic that has passed the backlog. */
static struct pg_connection *start_keys(struct page_request request)
{
    int level = backlogs_level_for_keys(request.stored);
    if (level < 0)
        return NULL;
    request.level = (uint8_t)level;
    request.may_be_long = true;
    return backlog_at(request.stored, request.level)->pages.count
               ? start_read_keys(request)
               : start_plan(request, PAGE_BYTES, MOST_PAGES);
}

struct pg_connection *page_request_start(struct stored_queue *stored,
                                         const struct read_connections *connections,
                                         page_request_done_fn *done)
{
    struct page_request request = {.stored = stored, .connections = connections, .done = done};
    if (backlogs_are_in_removal(stored))
        return NULL;
    int level = doubtful_level(stored);
    if (level >= 0) {
        request.level = (uint8_t)level;
        return start_correction(request);
    }
    struct pg_connection *taken = storage_needs_bodies(stored->queue) ? start_fetch(request) : NULL;
    taken = taken ? taken : start_load(request);
    return taken ? taken : start_keys(request);
}

bool page_request_is_owed(struct stored_queue *stored)
{
    return doubtful_level(stored) >= 0 || backlogs_level_for_keys(stored) >= 0;
}
