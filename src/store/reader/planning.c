#include "store/reader/planning.h"

#include "base/memory.h"
#include "store/pgque/backlog_locations.h"

enum {
    PAGE_BYTES = 128 << 10,
    MOST_PAGES = 16384,
    PAGE_NUMBERS = sizeof(struct page) / sizeof(int64_t),
    LEAST_LOCATED = 256, /* with room for fewer, a search is not tried */
};

static const struct backlog *backlog_of(const struct page_request *request)
{
    return backlog_at(request->stored, request->level);
}

/* Also takes the result of `slice`, which has no pages and does not end the slice. */
static void apply_pages(struct page_request *request, const PGresult *result)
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

static void parameter_slice(struct parameters *parameters, const struct page_request *request,
                            const struct range_set *txids, bool cuts)
{
    parameter_bytes(parameters, request->stored->name);
    parameter_set(parameters, txids);
    parameter_integer(parameters, backlog_of(request)->after_tick);
    parameter_integer(parameters, cuts ? SLICE_EVENTS : 0);
}

/* `readable` is NULL to go on with the present slice. */
static struct pg_connection *start_pages(struct page_request request,
                                         const struct range_set *readable, size_t room,
                                         bool is_for_head)
{
    const struct backlog *backlog = backlog_of(&request);
    bool is_large = backlog->on_disk.count > SLICE_EVENTS;
    request.apply = apply_pages;
    request.may_be_long |= is_large; /* no tick may cut the slice */
    request.pages = is_for_head ? 1 : MOST_PAGES;
    struct parameters parameters = {0};
    parameter_slice(&parameters, &request, readable ? readable : &backlog->slice,
                    readable && is_large);
    parameter_integer(&parameters, readable ? BEFORE_ALL_IDS : backlog->after_id);
    parameter_integer(&parameters, request.level);
    parameter_levels(&parameters, request.stored);
    parameter_integer(&parameters, (int64_t)(room < PAGE_BYTES ? room : PAGE_BYTES));
    parameter_integer(&parameters, (int64_t)request.pages);
    parameter_integer(&parameters,
                      greater((int64_t)tally_weight(backlog->on_disk) / backlog->on_disk.count, 1));
    return page_request_send(request, "plan", &parameters);
}

static bool is_large_search(const struct page_request *request)
{
    return backlog_of(request)->on_disk.count > SLICE_EVENTS ||
           backlog_events_to_search(request->stored, backlog_of(request)) > SLICE_EVENTS;
}

static struct pg_connection *begin_slice(struct page_request request,
                                         const struct range_set *readable)
{
    if (!is_large_search(&request)) {
        backlog_set_plan(request.stored, request.level, readable, backlog_of(&request)->after_tick,
                         (struct ring){0}, false);
        return NULL;
    }
    request.apply = apply_pages;
    request.may_be_long = true;
    struct parameters parameters = {0};
    parameter_slice(&parameters, &request, readable, true);
    return page_request_send(request, "slice", &parameters);
}

/* The level of the result's last row if the search was cut short there, or else -1. */
static int incomplete_level(const struct page_request *request, const PGresult *result)
{
    int64_t events = 0;
    int level = -1;
    for (int i = 0; i < PQntuples(result); i++) {
        struct row row = row_of(result, i);
        level = (int)row_integer(&row);
        events += (int64_t)location_count(row_bytes(&row));
    }
    return events < request->events ? -1 : level;
}

static void apply_locations(struct page_request *request, const PGresult *result)
{
    int incomplete = incomplete_level(request, result);
    int index = 0;
    for (size_t i = 0; i < request->level_count && request->levels[i] != incomplete; i++) {
        struct row row = row_of(result, index);
        bool has_row = index < PQntuples(result) && row_integer(&row) == request->levels[i];
        backlog_add_locations(request->stored, request->levels[i], &request->txids,
                              has_row ? row_bytes(&row) : NO_BYTES);
        index += has_row;
    }
    if (incomplete == request->level)
        backlog_note_no_room_to_locate(request->stored, request->level);
    backlogs_limit_locations(request->stored, request->level);
}

/* Those that lack some of the transactions, in the order in which they will be read. */
static void choose_levels(struct page_request *request, struct array *wanted)
{
    unsigned count = request->stored->options.max_priority + 1U;
    request->levels = allocate(count);
    for (unsigned step = 0; step < count; step++) {
        uint8_t level = (uint8_t)((request->level + count - step) % count);
        if (!backlog_lacks_locations(request->stored, level, &request->txids))
            continue;
        request->levels[request->level_count++] = level;
        array_add_integer(wanted, level);
    }
}

static struct pg_connection *locate_slice(struct page_request request)
{
    struct stored_queue *stored = request.stored;
    range_set_assign(&request.txids, &backlog_of(&request)->slice);
    range_set_remove_all(&request.txids, &backlog_of(&request)->located.txids);
    request.events = backlogs_room_to_locate(stored);
    if (request.txids.count == 0 || request.events < LEAST_LOCATED) {
        if (request.txids.count)
            backlog_note_no_room_to_locate(stored, request.level);
        else
            backlog_plan_located(stored, request.level);
        range_set_free(&request.txids);
        return NULL;
    }
    request.apply = apply_locations;
    request.may_be_long |= is_large_search(&request);
    struct array wanted = {0};
    choose_levels(&request, &wanted);
    struct parameters parameters = {0};
    parameter_bytes(&parameters, stored->name);
    parameter_set(&parameters, &request.txids);
    parameter_integers(&parameters, &wanted);
    parameter_levels(&parameters, stored);
    parameter_integer(&parameters, request.events);
    return page_request_send(request, "locate_levels", &parameters);
}

static struct pg_connection *take_step(struct page_request request, size_t room, bool is_for_head)
{
    bool is_located = backlog_should_be_located(request.stored, request.level);
    if (backlog_of(&request)->slice.count)
        return is_located ? locate_slice(request) : start_pages(request, NULL, room, is_for_head);
    struct range_set readable = {0};
    backlog_readable(request.stored, backlog_of(&request), &readable);
    struct pg_connection *taken = NULL;
    if (readable.count == 0)
        backlog_exhaust(request.stored, request.level);
    else if (is_located)
        taken = begin_slice(request, &readable);
    else
        taken = start_pages(request, &readable, room, is_for_head);
    range_set_free(&readable);
    return taken;
}

struct pg_connection *plan_level(struct page_request request, size_t room, bool is_for_head)
{
    const struct backlog *backlog = backlog_of(&request);
    struct pg_connection *taken = NULL;
    while (!taken && backlog->on_disk.count && !backlog->pages.count && !backlog->located.plan)
        taken = take_step(request, room, is_for_head);
    if (backlog->on_disk.count == 0)
        storage_schedule(request.stored->queue);
    return taken;
}
