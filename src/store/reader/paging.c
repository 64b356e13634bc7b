#include "store/reader/paging.h"

#include "store/pgque/backlog_keys.h"
#include "store/pgque/backlog_removal.h"
#include "store/pgque/backlog_saves.h"
#include "store/pgque/entry_addresses.h"
#include "store/reader/fetching.h"
#include "store/reader/planning.h"

enum { KEYS_AT_ONCE = 4096 };

/* Drops the plan if they have, as they do in a VACUUM FULL. */
static bool have_rows_moved(const struct page_request *request, const PGresult *result)
{
    bool have_moved = PQntuples(result) != request->events;
    if (have_moved)
        backlog_drop_plan(request->stored, request->level);
    return have_moved;
}

static void apply_read(struct page_request *request, const PGresult *result)
{
    struct stored_queue *stored = request->stored;
    if (have_rows_moved(request, result))
        return;
    for (int i = 0; i < PQntuples(result); i++)
        backlog_load(stored, request->level, message_in(stored, result, i));
    backlog_end_pages(stored, request->level, request->pages);
}

/* The first pages that lie in one table and fit into both limits, as one. There is at least one. */
static struct page join_pages(const struct backlog *backlog, struct tally most, size_t *pages)
{
    struct page span = *RING_AT(&backlog->pages, 0, struct page);
    for (*pages = 1; *pages < backlog->pages.count; ++*pages) {
        const struct page *page = RING_AT(&backlog->pages, *pages, struct page);
        if (page->table != span.table || span.bytes + page->bytes > most.bytes ||
            span.events + page->events > most.count)
            break;
        span.last_id = page->last_id;
        span.events += page->events;
        span.bytes += page->bytes;
        span.first_block = lesser(page->first_block, span.first_block);
        span.last_block = greater(page->last_block, span.last_block);
    }
    return span;
}

/* The backlog's next events as one page, and their addresses if the plan has those. */
static struct page next_events(const struct backlog *backlog, struct tally most, size_t *pages,
                               struct address_list *addresses)
{
    if (!backlog->located.plan)
        return join_pages(backlog, most, pages);
    struct page page = {0};
    struct tally next = locations_next(&backlog->located, most, addresses, &page.last_id);
    page.events = next.count;
    page.bytes = next.bytes;
    return page;
}

/* Names the backlog's next pages, and notes them in the request. Returns their bytes. */
static int64_t parameter_pages(struct parameters *parameters, struct page_request *request,
                               struct tally most)
{
    const struct backlog *backlog = backlog_at(request->stored, request->level);
    struct address_list addresses = {0};
    struct page span = next_events(backlog, most, &request->pages, &addresses);
    request->events = span.events;
    parameter_bytes(parameters, request->stored->name);
    parameter_set(parameters, &backlog->slice);
    parameter_integer(parameters, backlog->after_id);
    parameter_integer(parameters, span.last_id);
    parameter_integer(parameters, request->level);
    parameter_levels(parameters, request->stored);
    parameter_integer(parameters, span.table);
    parameter_integer(parameters, span.first_block);
    parameter_integer(parameters, span.last_block);
    parameter_addresses(parameters, &addresses);
    return span.bytes;
}

static struct pg_connection *start_read(struct page_request request, size_t room)
{
    struct parameters parameters = {0};
    int64_t bytes =
        parameter_pages(&parameters, &request, (struct tally){INT64_MAX, (int64_t)room});
    request.apply = apply_read;
    request.may_be_long = bytes > SHORT_READ_BYTES;
    int64_t largest = (int64_t)storage_largest_read(request.stored->queue);
    if (bytes > largest) /* or else no event is too large, and the test for it is saved */
        parameter_integer(&parameters, largest);
    else
        parameter_owned(&parameters, NULL, 0);
    return page_request_send(request, "read", &parameters);
}

static void apply_keys(struct page_request *request, const PGresult *result)
{
    if (have_rows_moved(request, result))
        return;
    for (int i = 0; i < PQntuples(result); i++) {
        struct row row = row_of(result, i);
        struct saved_entry entry = {.level = request->level};
        entry.event.txid = row_integer(&row);
        entry.event.id = row_integer(&row);
        entry.size = (uint32_t)row_integer(&row);
        entry.deliveries = (uint32_t)row_integer(&row);
        entry.event.address = row_address(&row);
        backlog_load_key(request->stored, entry);
    }
    backlog_end_pages(request->stored, request->level, request->pages);
}

static struct pg_connection *start_read_keys(struct page_request request)
{
    struct parameters parameters = {0};
    parameter_pages(&parameters, &request, (struct tally){KEYS_AT_ONCE, INT64_MAX});
    request.apply = apply_keys;
    return page_request_send(request, "read_keys", &parameters);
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
    return page_request_send(request, "count_unread", &parameters);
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
        if (room == 0)
            continue;
        struct pg_connection *taken = plan_level(request, room, !storage_window(stored->queue));
        if (taken || backlog->on_disk.count)
            return taken ? taken : start_read(request, room);
    }
    return NULL;
}

/* Nobody waits for keys, and their slice may be all the traffic that has passed the backlog. */
static struct pg_connection *start_keys(struct page_request request)
{
    request.may_be_long = true;
    for (int level; (level = backlogs_level_for_keys(request.stored)) >= 0;) {
        request.level = (uint8_t)level;
        struct pg_connection *taken = plan_level(request, SIZE_MAX, false);
        if (taken || backlog_at(request.stored, request.level)->on_disk.count)
            return taken ? taken : start_read_keys(request);
    }
    return NULL;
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
    struct pg_connection *taken =
        entry_addresses_are_wanted(stored) ? fetch_addresses(request) : NULL;
    if (!taken && storage_needs_bodies(stored->queue))
        taken = fetch_bodies(request);
    taken = taken ? taken : start_load(request);
    return taken ? taken : start_keys(request);
}

bool page_request_is_owed(struct stored_queue *stored)
{
    return doubtful_level(stored) >= 0 || entry_addresses_are_wanted(stored) ||
           backlogs_level_for_keys(stored) >= 0;
}
