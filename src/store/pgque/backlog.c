#include "store/pgque/backlog.h"

#include "base/memory.h"
#include "store/pgque/loss.h"

struct backlogs {
    struct range_set uncounted;
    struct range_set suspect;
    uint64_t generation;
    int64_t found;   /* events, in transactions that are about to be noted as counted */
    int64_t counted; /* all the events that it has had */
    int64_t keys_before_txid;
    int64_t keys_wanted;
    bool is_in_removal;
    int64_t leaving;
    struct backlog *levels[];
};

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define for_each_backlog(backlog, level, stored)                                                   \
    for (unsigned level = 0; (level) <= (stored)->options.max_priority; (level)++)                 \
        if (((backlog) = (stored)->backlogs->levels[level]))
/* NOLINTEND(bugprone-macro-parentheses) */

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

static struct backlog *find_or_add(struct stored_queue *stored, uint8_t level)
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

static void tally_add(struct tally *tally, int64_t count, int64_t bytes)
{
    tally->count += count;
    tally->bytes += bytes;
}

static void clear_part(struct backlog_part *part)
{
    range_set_free(&part->txids);
    part->tally = (struct tally){0};
}

static void move_part(struct backlog_part *from, struct backlog_part *to)
{
    range_set_add_all(&to->txids, &from->txids);
    tally_add(&to->tally, from->tally.count, from->tally.bytes);
    clear_part(from);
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

static void drop_locations(const struct stored_queue *stored, struct backlog *backlog)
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
    clear_part(&backlog->unsent);
    clear_part(&backlog->uncommitted);
    clear_part(&backlog->doubtful);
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
    struct backlog *backlog = find_or_add(stored, level);
    note_growth(stored, backlog);
    stored->backlogs->counted++;
    *RING_PUSH(&backlog->cached, struct stored_message) = message;
    tally_add(&backlog->cached_tally, 1, message.message->body_size);
    storage_add_to_backlog(stored->queue, level, (struct tally){1, message.message->body_size});
}

/* Takes the first cached message, if it is of that transaction. */
static bool take_cached(struct backlog *backlog, int64_t txid, struct stored_message *message)
{
    if (backlog->cached.count == 0 || cached_at(backlog, 0)->event.txid != txid)
        return false;
    *message = *cached_at(backlog, 0);
    RING_POP(&backlog->cached, struct stored_message);
    tally_add(&backlog->cached_tally, -1, -(int64_t)message->message->body_size);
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
        tally_add(&backlog->on_disk, 1, message.message->body_size);
        message_release(message.message);
    }
}

static void evict_cached(const struct stored_queue *stored, struct backlog *backlog)
{
    while (backlog->cached.count)
        evict_transaction(stored, backlog);
}

void backlog_count(struct stored_queue *stored, uint8_t level, struct tally found)
{
    struct backlog *backlog = find_or_add(stored, level);
    note_growth(stored, backlog);
    evict_cached(stored, backlog);
    prepare_to_read(stored, backlog);
    tally_add(&backlog->on_disk, found.count, found.bytes);
    tally_add(&backlog->unsent.tally, found.count, found.bytes);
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
    struct backlog *backlog = find_or_add(stored, level);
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
    ring_free(&find_or_add(stored, level)->pages);
    backlogs_drop_locations(stored);
}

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
    struct backlog *backlog = find_or_add(stored, level);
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
            drop_locations(stored, backlog);
    if (has_too_many_locations(stored))
        backlog_note_no_room_to_locate(stored, level);
}

void backlog_note_no_room_to_locate(struct stored_queue *stored, uint8_t level)
{
    struct backlog *backlog = find_or_add(stored, level);
    drop_locations(stored, backlog);
    backlog->has_no_room_to_locate = true;
}

void backlog_plan_located(struct stored_queue *stored, uint8_t level)
{
    struct backlog *backlog = find_or_add(stored, level);
    locations_plan(&backlog->located, stored->context->meter, &backlog->slice, backlog->after_id);
    backlog->pages_end_slice = false;
    backlog_end_pages(stored, level, 0);
}

void backlogs_drop_locations(struct stored_queue *stored)
{
    struct backlog *backlog;
    for_each_backlog (backlog, level, stored)
        drop_locations(stored, backlog);
}

static void pass_event(struct backlog *backlog, struct event_key event, int64_t size)
{
    assert(backlog->doubtful.tally.count == 0);
    backlog->after_id = event.id;
    tally_add(&backlog->on_disk, -1, -size);
    if (range_set_contains(&backlog->unsent.txids, event.txid))
        tally_add(&backlog->unsent.tally, -1, -size);
    else if (range_set_contains(&backlog->uncommitted.txids, event.txid))
        tally_add(&backlog->uncommitted.tally, -1, -size);
}

void backlog_load(struct stored_queue *stored, uint8_t level, struct stored_message message)
{
    struct backlog *backlog = find_or_add(stored, level);
    pass_event(backlog, message.event, message.message->body_size);
    backlog->read_count++;
    load_read(stored, level, message);
}

void backlog_load_key(struct stored_queue *stored, struct saved_entry entry)
{
    pass_event(find_or_add(stored, entry.level), entry.event, entry.size);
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
    struct backlog *backlog = find_or_add(stored, level);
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
    struct backlog *backlog = find_or_add(stored, level);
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

/* A count does not tell its transactions apart. So all that a save has not made safe is taken off
 * the tally by backlog_correct, which adds back what lies before `start`. */
static void doubt_unsaved(struct backlog *backlog, int64_t start)
{
    move_part(&backlog->unsent, &backlog->uncommitted);
    backlog->excess += backlog->uncommitted.tally.count;
    if (backlog->uncommitted.tally.count > 0)
        move_part(&backlog->uncommitted, &backlog->doubtful);
    clear_part(&backlog->uncommitted);
    range_set_remove(&backlog->doubtful.txids, start, RANGE_OPEN);
}

/* The cache is emptied first: what is on disk goes before it, so a commit whose reply was lost
 * would overtake it. */
void backlogs_reopen(struct stored_queue *stored, int64_t start)
{
    struct backlog *backlog;
    for_each_backlog (backlog, level, stored) {
        evict_cached(stored, backlog);
        if (backlog->on_disk.count == 0)
            continue;
        doubt_unsaved(backlog, start);
        range_set_add(&backlog->unread, start, RANGE_OPEN);
        range_set_remove(&backlog->slice, start, RANGE_OPEN);
        ring_free(&backlog->pages);
    }
    backlogs_drop_locations(stored);
    stored->backlogs->generation++;
    range_set_add(&stored->backlogs->uncounted, start, RANGE_OPEN);
}

void backlog_correct(struct stored_queue *stored, uint8_t level, struct tally found)
{
    struct backlog *backlog = find_or_add(stored, level);
    struct tally doubted = backlog->doubtful.tally;
    struct tally change = {found.count - doubted.count, found.bytes - doubted.bytes};
    tally_add(&backlog->on_disk, change.count, change.bytes);
    backlog->excess -= doubted.count;
    clear_part(&backlog->doubtful);
    storage_add_to_backlog(stored->queue, level, change);
    storage_mark_unsaved(stored->queue);
    if (backlog->on_disk.count <= 0)
        backlog_exhaust(stored, level);
}

static int64_t oldest_txid(const struct stored_queue *stored, const struct backlog *backlog)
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
    for_each_backlog (backlog, level, stored) {
        int64_t txid = oldest_txid(stored, backlog);
        oldest = txid < oldest ? txid : oldest;
    }
    return oldest;
}

struct tally backlogs_reaching_before(const struct stored_queue *stored, int64_t txid)
{
    struct tally sum = {0};
    const struct backlog *backlog;
    for_each_backlog (backlog, level, stored)
        if (oldest_txid(stored, backlog) < txid)
            tally_add(&sum, backlog->on_disk.count + backlog->cached_tally.count,
                      backlog->on_disk.bytes + backlog->cached_tally.bytes);
    return sum;
}

int64_t backlogs_take_read_count(struct stored_queue *stored, int64_t before_txid)
{
    int64_t count = 0;
    struct backlog *backlog;
    for_each_backlog (backlog, level, stored) {
        count += oldest_txid(stored, backlog) < before_txid ? backlog->read_count : 0;
        backlog->read_count = 0;
    }
    return count;
}

bool backlogs_have_room_for_keys(const struct stored_queue *stored, int64_t count)
{
    const struct meter *meter = stored->context->meter;
    return meter->used + tally_weight((struct tally){count, 0}) <= meter->limit / 2;
}

void backlogs_ask_for_keys(struct stored_queue *stored, int64_t before_txid, int64_t most)
{
    stored->backlogs->keys_before_txid = before_txid;
    stored->backlogs->keys_wanted = most;
    struct backlog *backlog;
    for_each_backlog (backlog, level, stored)
        while (backlog->cached.count && cached_at(backlog, 0)->event.txid < before_txid)
            evict_transaction(stored, backlog);
}

int backlogs_level_for_keys(struct stored_queue *stored)
{
    if (stored->backlogs->keys_wanted <= 0 || !backlogs_have_room_for_keys(stored, 0))
        return -1;
    const struct backlog *backlog;
    for_each_backlog (backlog, level, stored)
        if (backlog->on_disk.count &&
            oldest_txid(stored, backlog) < stored->backlogs->keys_before_txid)
            return (int)level;
    stored->backlogs->keys_wanted = 0;
    return -1;
}

void backlogs_begin_removal(struct stored_queue *stored)
{
    struct backlog *backlog;
    for_each_backlog (backlog, level, stored)
        evict_cached(stored, backlog);
    stored->backlogs->generation++;
    stored->backlogs->is_in_removal = true;
}

bool backlogs_are_in_removal(const struct stored_queue *stored)
{
    return stored->backlogs->is_in_removal;
}

void backlogs_safely_counted(const struct stored_queue *stored, struct range_set *txids)
{
    range_set_assign(txids, RANGE_SET_OF(0, stored->context->snapshot.last_commit + 1));
    range_set_remove_all(txids, &stored->backlogs->uncounted);
    const struct backlog *backlog;
    for_each_backlog (backlog, level, stored) {
        range_set_remove_all(txids, &backlog->unsent.txids);
        range_set_remove_all(txids, &backlog->uncommitted.txids);
        range_set_remove_all(txids, &backlog->doubtful.txids);
    }
}

void backlog_note_leaving(struct stored_queue *stored, uint8_t level, int64_t size)
{
    tally_add(&find_or_add(stored, level)->leaving, 1, size);
    stored->backlogs->leaving++;
}

void backlogs_note_loaded_leaving(struct stored_queue *stored)
{
    stored->backlogs->leaving++;
}

int64_t backlogs_leaving(const struct stored_queue *stored)
{
    return stored->backlogs->leaving;
}

static void take_off(struct stored_queue *stored, struct backlog *backlog, uint8_t level)
{
    struct tally change = {-backlog->leaving.count, -backlog->leaving.bytes};
    tally_add_to(&backlog->on_disk, change);
    storage_add_to_backlog(stored->queue, level, change);
    ring_free(&backlog->pages);
    drop_locations(stored, backlog);
    if (backlog->on_disk.count <= 0)
        backlog_exhaust(stored, level);
}

void backlogs_end_removal(struct stored_queue *stored, bool has_committed)
{
    struct backlog *backlog;
    for_each_backlog (backlog, level, stored) {
        if (has_committed && backlog->leaving.count && stored_queue_is_live(stored))
            take_off(stored, backlog, (uint8_t)level);
        backlog->leaving = (struct tally){0};
    }
    stored->backlogs->is_in_removal = false;
    stored->backlogs->leaving = 0;
}

void backlogs_note_save_sent(struct stored_queue *stored)
{
    struct backlog *backlog;
    for_each_backlog (backlog, level, stored)
        move_part(&backlog->unsent, &backlog->uncommitted);
}

void backlogs_note_save_committed(struct stored_queue *stored)
{
    struct backlog *backlog;
    for_each_backlog (backlog, level, stored)
        clear_part(&backlog->uncommitted);
}

void backlog_restore(struct stored_queue *stored, uint8_t level, struct tally tally, int64_t excess,
                     const struct range_set *unread, const struct range_set *slice,
                     int64_t after_id)
{
    struct backlog *backlog = find_or_add(stored, level);
    tally_add(&backlog->on_disk, tally.count, tally.bytes);
    storage_add_to_backlog(stored->queue, level, tally);
    stored->backlogs->counted += tally.count;
    backlog->excess = excess;
    range_set_assign(&backlog->unread, unread);
    range_set_assign(&backlog->slice, slice);
    backlog->after_id = after_id;
}
