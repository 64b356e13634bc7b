#include "store/pgque/backlog.h"

#include "base/memory.h"
#include "store/pgque/backlog_private.h"
#include "store/pgque/loss.h"

void backlogs_create(struct stored_queue *stored)
{
    stored->backlogs = allocate_zeroed(
        sizeof(struct backlogs) + (stored->options.max_priority + 1U) * sizeof(struct backlog *));
}

void backlogs_free(struct stored_queue *stored)
{
    backlogs_forget(stored);
    range_set_free(&stored->backlogs->uncounted);
    range_set_free(&stored->backlogs->suspect);
    free(stored->backlogs);
}

const struct backlog *backlog_at(const struct stored_queue *stored, unsigned level)
{
    assert(level <= stored->options.max_priority);
    return stored->backlogs->levels[level];
}

struct backlog *backlog_find_or_add(struct stored_queue *stored, uint8_t level)
{
    if (!backlog_at(stored, level))
        stored->backlogs->levels[level] = allocate_zeroed(sizeof(struct backlog));
    return stored->backlogs->levels[level];
}

uint64_t backlogs_generation(const struct stored_queue *stored)
{
    return stored->backlogs->generation;
}

const struct range_set *backlogs_uncounted(const struct stored_queue *stored)
{
    return &stored->backlogs->uncounted;
}

bool backlogs_have_countable(const struct stored_queue *stored)
{
    return range_set_least_shared(&stored->backlogs->uncounted,
                                  &stored->context->snapshot.finished) != RANGE_OPEN;
}

static struct stored_message *cached_at(const struct backlog *backlog, size_t index)
{
    return RING_AT(&backlog->cached, index, struct stored_message);
}

void backlog_part_clear(struct backlog_part *part)
{
    range_set_free(&part->txids);
    part->tally = (struct tally){0};
}

static void add_cached_transactions(const struct backlog *backlog, struct range_set *set)
{
    int64_t last = 0;
    for (size_t i = 0; i < backlog->cached.count; i++) {
        int64_t txid = cached_at(backlog, i)->event.txid;
        if (txid != last)
            range_set_add(set, txid, txid + 1);
        last = txid;
    }
}

void backlog_unread(const struct stored_queue *stored, const struct backlog *backlog,
                    struct range_set *unread)
{
    range_set_assign(unread,
                     backlog->on_disk.count ? &backlog->unread : &stored->backlogs->uncounted);
    if (backlog->on_disk.count == 0)
        add_cached_transactions(backlog, unread);
}

/* To be called before on_disk grows. */
static void prepare_to_read(const struct stored_queue *stored, struct backlog *backlog)
{
    if (backlog->on_disk.count == 0)
        backlog_unread(stored, backlog, &backlog->unread);
}

/* To be called before the backlog grows. */
static void note_growth(const struct stored_queue *stored, struct backlog *backlog)
{
    if (backlog->on_disk.count == 0 && backlog->cached.count == 0)
        backlog->counted_before = stored->backlogs->counted;
}

void backlog_drop_locations(const struct stored_queue *stored, struct backlog *backlog)
{
    if (backlog->located.bytes || backlog->located.txids.count)
        backlog->counted_before = 0;
    locations_clear(&backlog->located, stored->context->meter);
}

static void stop_reading(const struct stored_queue *stored, struct backlog *backlog)
{
    locations_clear(&backlog->located, stored->context->meter);
    backlog->has_no_room_to_locate = false;
    backlog->on_disk = (struct tally){0};
    range_set_free(&backlog->unread);
    range_set_free(&backlog->slice);
    ring_free(&backlog->pages);
    backlog_part_clear(&backlog->unsent);
    backlog_part_clear(&backlog->uncommitted);
    backlog_part_clear(&backlog->doubtful);
    backlog->excess = 0;
}

void backlogs_note_counted(struct stored_queue *stored, const struct range_set *txids)
{
    if (stored->backlogs->found) {
        struct backlog *backlog;
        for_each_backlog (backlog, level, stored)
            if (backlog->unsent.tally.count)
                range_set_add_all(&backlog->unsent.txids, txids);
    }
    stored->backlogs->counted += stored->backlogs->found;
    stored->backlogs->found = 0;
    range_set_remove_all(&stored->backlogs->uncounted, txids);
}

void backlogs_admit(struct stored_queue *stored, const struct range_set *txids)
{
    range_set_add_all(&stored->backlogs->uncounted, txids);
    struct backlog *backlog;
    for_each_backlog (backlog, level, stored)
        if (backlog->on_disk.count)
            range_set_add_all(&backlog->unread, txids);
}

void backlogs_limit(struct stored_queue *stored, const struct range_set *kept)
{
    range_set_keep(&stored->backlogs->uncounted, kept);
    struct backlog *backlog;
    for_each_backlog (backlog, level, stored)
        range_set_keep(&backlog->unread, kept);
}

const struct range_set *backlogs_suspect(const struct stored_queue *stored)
{
    return &stored->backlogs->suspect;
}

void backlogs_add_suspect(struct stored_queue *stored, const struct range_set *txids)
{
    range_set_add_all(&stored->backlogs->suspect, txids);
}

void backlogs_trim_suspect(struct stored_queue *stored, int64_t before_txid)
{
    range_set_remove(&stored->backlogs->suspect, 0, before_txid);
}

void backlog_cache(struct stored_queue *stored, struct stored_message message)
{
    uint8_t level = storage_level_of(stored->queue, message.message);
    struct backlog *backlog = backlog_find_or_add(stored, level);
    note_growth(stored, backlog);
    stored->backlogs->counted++;
    *RING_PUSH(&backlog->cached, struct stored_message) = message;
    tally_add_to(&backlog->cached_tally, (struct tally){1, message.message->body_size});
    storage_add_to_backlog(stored->queue, level, (struct tally){1, message.message->body_size});
}

/* Takes the first cached message, if it is of that transaction. */
static bool take_cached(struct backlog *backlog, int64_t txid, struct stored_message *message)
{
    if (backlog->cached.count == 0 || cached_at(backlog, 0)->event.txid != txid)
        return false;
    *message = *cached_at(backlog, 0);
    RING_POP(&backlog->cached, struct stored_message);
    tally_add_to(&backlog->cached_tally, (struct tally){-1, -(int64_t)message->message->body_size});
    assert(backlog->cached_tally.count == (int64_t)backlog->cached.count);
    return true;
}

static void load_transaction(struct stored_queue *stored, struct backlog *backlog, uint8_t level)
{
    int64_t txid = cached_at(backlog, 0)->event.txid;
    for (struct stored_message message; take_cached(backlog, txid, &message);)
        storage_load(stored->queue, level, message);
}

static void evict_transaction(const struct stored_queue *stored, struct backlog *backlog)
{
    prepare_to_read(stored, backlog);
    int64_t txid = cached_at(backlog, 0)->event.txid;
    for (struct stored_message message; take_cached(backlog, txid, &message);) {
        tally_add_to(&backlog->on_disk, (struct tally){1, message.message->body_size});
        message_release(message.message);
    }
}

void backlog_evict(const struct stored_queue *stored, struct backlog *backlog, int64_t before_txid)
{
    while (backlog->cached.count && cached_at(backlog, 0)->event.txid < before_txid)
        evict_transaction(stored, backlog);
}

void backlog_count(struct stored_queue *stored, uint8_t level, struct tally found)
{
    struct backlog *backlog = backlog_find_or_add(stored, level);
    note_growth(stored, backlog);
    backlog_evict(stored, backlog, RANGE_OPEN);
    prepare_to_read(stored, backlog);
    tally_add_to(&backlog->on_disk, found);
    tally_add_to(&backlog->unsent.tally, found);
    stored->backlogs->found += found.count;
    storage_add_to_backlog(stored->queue, level, found);
}

void backlogs_load_cached(struct stored_queue *stored)
{
    size_t window = storage_window(stored->queue);
    bool may_load = window || !memory_is_tight(stored->context->meter);
    bool has_loaded = false;
    size_t spare = window; /* when memory is tight, the levels share one, from the highest down */
    for (int level = stored->options.max_priority; level >= 0; level--) {
        struct backlog *backlog = stored->backlogs->levels[level];
        if (!backlog)
            continue;
        while (backlog->cached.count && backlog->on_disk.count == 0 && may_load &&
               storage_room(stored->queue, (uint8_t)level)) {
            load_transaction(stored, backlog, (uint8_t)level);
            has_loaded = true;
        }
        size_t kept = tally_weight(backlog->on_disk) > 2 * window ? 0 : spare;
        while (tally_weight(backlog->cached_tally) > kept)
            evict_transaction(stored, backlog);
        if (memory_is_tight(stored->context->meter))
            spare -= tally_weight(backlog->cached_tally);
    }
    if (has_loaded)
        storage_flow(stored->queue);
}

size_t backlogs_room(const struct stored_queue *stored)
{
    size_t room = SIZE_MAX;
    for (unsigned level = 0; room && level <= stored->options.max_priority; level++) {
        const struct backlog *backlog = backlog_at(stored, level);
        size_t level_room = backlog && (backlog->on_disk.count || backlog->cached.count)
                                ? 0
                                : storage_room(stored->queue, (uint8_t)level);
        room = level_room < room ? level_room : room;
    }
    return room;
}

static void load_read(struct stored_queue *stored, uint8_t level, struct stored_message message)
{
    message.suspect = range_set_contains(&stored->backlogs->suspect, message.event.txid);
    storage_load(stored->queue, level, message);
}

void backlogs_bypass(struct stored_queue *stored, struct stored_message message)
{
    uint8_t level = storage_level_of(stored->queue, message.message);
    storage_add_to_backlog(stored->queue, level, (struct tally){1, message.message->body_size});
    stored->backlogs->counted++;
    load_read(stored, level, message);
}

void backlog_readable(const struct stored_queue *stored, const struct backlog *backlog,
                      struct range_set *readable)
{
    struct range_set cached = {0};
    add_cached_transactions(backlog, &cached);
    range_set_assign(readable, &backlog->unread);
    range_set_remove_all(readable, &stored->backlogs->uncounted);
    range_set_remove_all(readable, &cached);
    range_set_free(&cached);
}

void backlog_set_plan(struct stored_queue *stored, uint8_t level, const struct range_set *slice,
                      int64_t after_tick, struct ring pages, bool pages_end_slice)
{
    struct backlog *backlog = backlog_find_or_add(stored, level);
    assert(backlog->pages.count == 0);
    if (backlog->slice.count == 0)
        backlog->after_id = BEFORE_ALL_IDS;
    range_set_assign(&backlog->slice, slice);
    range_set_remove_all(&backlog->unread, slice);
    backlog->after_tick = after_tick;
    ring_free(&backlog->pages);
    backlog->pages = pages;
    backlog->pages_end_slice = pages_end_slice;
    backlog_end_pages(stored, level, 0);
}

void backlog_drop_plan(struct stored_queue *stored, uint8_t level)
{
    ring_free(&backlog_find_or_add(stored, level)->pages);
    backlogs_drop_locations(stored);
}

void backlogs_drop_locations(struct stored_queue *stored)
{
    struct backlog *backlog;
    for_each_backlog (backlog, level, stored)
        backlog_drop_locations(stored, backlog);
}

static void pass_event(struct backlog *backlog, struct event_key event, int64_t size)
{
    assert(backlog->doubtful.tally.count == 0);
    backlog->after_id = event.id;
    tally_add_to(&backlog->on_disk, (struct tally){-1, -size});
    if (range_set_contains(&backlog->unsent.txids, event.txid))
        tally_add_to(&backlog->unsent.tally, (struct tally){-1, -size});
    else if (range_set_contains(&backlog->uncommitted.txids, event.txid))
        tally_add_to(&backlog->uncommitted.tally, (struct tally){-1, -size});
}

void backlog_load(struct stored_queue *stored, uint8_t level, struct stored_message message)
{
    struct backlog *backlog = backlog_find_or_add(stored, level);
    pass_event(backlog, message.event, message.message->body_size);
    backlog->read_count++;
    load_read(stored, level, message);
}

void backlog_load_key(struct stored_queue *stored, struct saved_entry entry)
{
    pass_event(backlog_find_or_add(stored, entry.level), entry.event, entry.size);
    entry.suspect = range_set_contains(&stored->backlogs->suspect, entry.event.txid);
    storage_add_to_backlog(stored->queue, entry.level, (struct tally){-1, -(int64_t)entry.size});
    storage_restore_entry(stored->queue, entry);
    stored->backlogs->keys_wanted--;
}

static bool has_more_to_read(const struct stored_queue *stored, const struct backlog *backlog)
{
    if (backlog->slice.count)
        return true;
    struct range_set readable = {0};
    backlog_readable(stored, backlog, &readable);
    bool has_more = readable.count > 0;
    range_set_free(&readable);
    return has_more;
}

void backlog_end_pages(struct stored_queue *stored, uint8_t level, size_t pages)
{
    struct backlog *backlog = backlog_find_or_add(stored, level);
    assert(pages <= backlog->pages.count);
    for (size_t i = 0; i < pages; i++)
        RING_POP(&backlog->pages, struct page);
    if (locations_pass(&backlog->located, stored->context->meter, backlog->after_id) ||
        (backlog->pages.count == 0 && backlog->pages_end_slice)) {
        range_set_free(&backlog->slice);
        backlog->has_no_room_to_locate = false;
    }
    if (backlog->on_disk.count <= 0 || !has_more_to_read(stored, backlog))
        backlog_exhaust(stored, level);
    storage_mark_unsaved(stored->queue);
}

void backlog_exhaust(struct stored_queue *stored, uint8_t level)
{
    struct backlog *backlog = backlog_find_or_add(stored, level);
    loss_report(stored, backlog->on_disk.count - backlog->excess);
    storage_set_backlog(stored->queue, level, backlog->cached_tally);
    storage_mark_unsaved(stored->queue);
    stop_reading(stored, backlog);
}

void backlogs_forget(struct stored_queue *stored)
{
    stored->backlogs->generation++;
    struct backlog *backlog;
    for_each_backlog (backlog, level, stored) {
        for (size_t i = 0; i < backlog->cached.count; i++)
            message_release(cached_at(backlog, i)->message);
        ring_free(&backlog->cached);
        stop_reading(stored, backlog);
        free(backlog);
        stored->backlogs->levels[level] = NULL;
    }
}

int64_t backlog_oldest_txid(const struct stored_queue *stored, const struct backlog *backlog)
{
    struct range_set counted = {0};
    backlog_unread(stored, backlog, &counted);
    range_set_remove_all(&counted, &stored->backlogs->uncounted);
    range_set_add_all(&counted, &backlog->slice);
    int64_t oldest = range_set_least(&counted);
    range_set_free(&counted);
    return oldest;
}

int64_t backlogs_oldest_txid(const struct stored_queue *stored)
{
    int64_t oldest = RANGE_OPEN;
    const struct backlog *backlog;
    for_each_backlog (backlog, level, stored)
        oldest = lesser(oldest, backlog_oldest_txid(stored, backlog));
    return oldest;
}
