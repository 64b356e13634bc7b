#include "store/pgque/backlog_locations.h"

#include "store/pgque/backlog_private.h"

bool backlog_should_be_located(const struct stored_queue *stored, uint8_t level)
{
    const struct backlog *own = backlog_at(stored, level);
    bool is_shared = own->located.txids.count > 0;
    const struct backlog *backlog;
    for_each_backlog (backlog, other, stored)
        is_shared |= backlog != own && backlog->on_disk.count;
    return is_shared && !own->has_no_room_to_locate;
}

int64_t backlog_events_to_search(const struct stored_queue *stored, const struct backlog *backlog)
{
    return stored->backlogs->counted - backlog->counted_before;
}

/* With those of its cached messages, which may yet be evicted. */
static void find_unlocated(const struct stored_queue *stored, const struct backlog *backlog,
                           struct range_set *txids)
{
    range_set_assign(txids, &backlog->unread);
    range_set_remove_all(txids, &stored->backlogs->uncounted);
    if (!backlog->located.plan && !backlog->pages.count && !backlog->has_no_room_to_locate)
        range_set_add_all(txids, &backlog->slice);
    range_set_remove_all(txids, &backlog->located.txids);
}

bool backlog_lacks_locations(const struct stored_queue *stored, uint8_t level,
                             const struct range_set *txids)
{
    const struct backlog *backlog = backlog_at(stored, level);
    if (!backlog || backlog->on_disk.count == 0)
        return false;
    struct range_set unlocated = {0};
    find_unlocated(stored, backlog, &unlocated);
    bool lacks = range_set_least_shared(&unlocated, txids) != RANGE_OPEN;
    range_set_free(&unlocated);
    return lacks;
}

size_t backlogs_located_bytes(const struct stored_queue *stored)
{
    size_t bytes = 0;
    const struct backlog *backlog;
    for_each_backlog (backlog, level, stored)
        bytes += backlog->located.bytes;
    return bytes;
}

/* For the locations of all queues together. */
static int64_t most_located_bytes(const struct meter *meter)
{
    return memory_is_full(meter) ? 0 : (int64_t)(meter->limit / 4);
}

/* A result is in memory twice while it is applied, so it gets half. */
int64_t backlogs_room_to_locate(const struct stored_queue *stored)
{
    enum { LARGEST_RESULT = 256 << 20 };
    const struct meter *meter = stored->context->meter;
    int64_t of_others = (int64_t)(meter->located - backlogs_located_bytes(stored));
    return lesser((most_located_bytes(meter) - of_others) / 2, LARGEST_RESULT) /
           (int64_t)sizeof(struct location);
}

void backlog_add_locations(struct stored_queue *stored, uint8_t level,
                           const struct range_set *txids, struct bytes found)
{
    struct backlog *backlog = backlog_find_or_add(stored, level);
    struct range_set wanted = {0};
    find_unlocated(stored, backlog, &wanted);
    range_set_keep(&wanted, txids);
    locations_add(&backlog->located, stored->context->meter, &wanted, found);
    find_unlocated(stored, backlog, &wanted);
    if (wanted.count == 0)
        backlog->counted_before = stored->backlogs->counted;
    range_set_free(&wanted);
}

static bool has_too_many_locations(const struct stored_queue *stored)
{
    const struct meter *meter = stored->context->meter;
    return (int64_t)meter->located > most_located_bytes(meter);
}

/* The lowest levels are read last, but for their heads. Those are loaded from the highest down, so
 * if that is not enough, the levels just above this one are the farthest from their turn. */
void backlogs_limit_locations(struct stored_queue *stored, uint8_t level)
{
    struct backlog *backlog;
    for_each_backlog (backlog, other, stored) {
        if (other == level || !has_too_many_locations(stored))
            continue;
        locations_trim(&backlog->located, stored->context->meter);
        backlog->counted_before = 0;
    }
    unsigned count = stored->options.max_priority + 1U;
    for (unsigned step = 1; step < count && has_too_many_locations(stored); step++)
        if ((backlog = stored->backlogs->levels[(level + step) % count]))
            backlog_drop_locations(stored, backlog);
    if (has_too_many_locations(stored))
        backlog_note_no_room_to_locate(stored, level);
}

void backlog_note_no_room_to_locate(struct stored_queue *stored, uint8_t level)
{
    struct backlog *backlog = backlog_find_or_add(stored, level);
    backlog_drop_locations(stored, backlog);
    backlog->has_no_room_to_locate = true;
}

void backlog_plan_located(struct stored_queue *stored, uint8_t level)
{
    struct backlog *backlog = backlog_find_or_add(stored, level);
    locations_plan(&backlog->located, stored->context->meter, &backlog->slice, backlog->after_id);
    backlog->pages_end_slice = false;
    backlog_end_pages(stored, level, 0);
}
