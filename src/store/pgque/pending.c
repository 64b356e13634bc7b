#include "store/pgque/pending.h"

#include "base/memory.h"
#include "store/pgque/backlog.h"

/* `pending` has these numbers for each run of alike entries with consecutive ids. */
enum {
    RUN_TXID,
    RUN_FIRST_ID,
    RUN_COUNT,
    RUN_BYTES,
    RUN_LEVEL,
    RUN_DELIVERIES,
    RUN_FLAGS,
    RUN_SIZE
};

/* Above the flags is the first entry's return number, if the entries have consecutive ones. */
enum { FLAG_SUSPECT = 1, FLAG_UNACKED = 2, RETURN_SHIFT = 2 };

enum {
    LEVEL_SHIFT = 48,
    ROW_NUMBERS = 24, /* a row of changes costs about as much as this many more numbers in it */
};

/* Changes name a run by its place, which rises along the list. In a whole `pending`, that is its
 * level, shifted, plus the number of that level's entries before it. */
struct run {
    int64_t place;
    int64_t numbers[RUN_SIZE];
};

struct pending {
    struct ring runs; /* as last sent; none if they are too few to be worth saving changes */
    int64_t entries;  /* as last sent */
    bool is_committed;
    bool may_have_changes;  /* in the table */
    int64_t changes;        /* rows sent since the last whole save */
    size_t changed_numbers; /* what those cost */
};

void pending_create(struct stored_queue *stored)
{
    stored->pending = allocate_zeroed(sizeof *stored->pending);
}

void pending_free(struct stored_queue *stored)
{
    ring_free(&stored->pending->runs);
    free(stored->pending);
}

static struct run *run_at(const struct ring *runs, size_t index)
{
    return RING_AT(runs, index, struct run);
}

/* Release 0.1.0 takes any flag for FLAG_SUSPECT, which changes nothing after a delivery. */
static int64_t flags_of(struct saved_entry entry, int64_t return_number)
{
    int64_t state = (entry.is_unacked ? FLAG_UNACKED : 0) | return_number << RETURN_SHIFT;
    return (entry.suspect ? FLAG_SUSPECT : 0) | (entry.deliveries ? state : 0);
}

static bool continues(const int64_t *run, struct saved_entry entry, int64_t flags)
{
    int64_t returns = run[RUN_FLAGS] >> RETURN_SHIFT ? run[RUN_COUNT] : 0;
    return entry.event.txid == run[RUN_TXID] &&
           entry.event.id - run[RUN_COUNT] == run[RUN_FIRST_ID] && entry.level == run[RUN_LEVEL] &&
           entry.deliveries == run[RUN_DELIVERIES] &&
           flags == run[RUN_FLAGS] + (returns << RETURN_SHIFT);
}

/* Returns the oldest transaction among the entries. */
static int64_t list_runs(const struct queue *queue, bool omits_ready, struct ring *runs)
{
    int64_t oldest = RANGE_OPEN;
    struct run *run = NULL;
    for (const struct entry *at = NULL; (at = storage_next_entry(queue, at));) {
        if (storage_is_removing(at) || (omits_ready && storage_is_purgeable(at)))
            continue;
        struct saved_entry entry = storage_entry(at);
        int64_t flags = flags_of(entry, storage_return_number(queue, at));
        if (!run || !continues(run->numbers, entry, flags)) {
            oldest = entry.event.txid < oldest ? entry.event.txid : oldest;
            run = RING_PUSH(runs, struct run);
            *run = (struct run){.numbers = {[RUN_TXID] = entry.event.txid,
                                            [RUN_FIRST_ID] = entry.event.id,
                                            [RUN_LEVEL] = entry.level,
                                            [RUN_DELIVERIES] = entry.deliveries,
                                            [RUN_FLAGS] = flags}};
        }
        run->numbers[RUN_COUNT]++;
        run->numbers[RUN_BYTES] += entry.size;
    }
    return oldest;
}

static int64_t first_free_place(const struct ring *runs, size_t index)
{
    int64_t level = run_at(runs, index)->numbers[RUN_LEVEL];
    const struct run *before = index ? run_at(runs, index - 1) : NULL;
    return before && before->numbers[RUN_LEVEL] == level
               ? before->place + before->numbers[RUN_COUNT]
               : level << LEVEL_SHIFT;
}

/* The place that the run's first entry had, or 0. Entries keep their order and new ones come last,
 * so the search goes on from `*at`, and never back. */
static int64_t former_place(const struct ring *former, size_t *at, const int64_t *run)
{
    for (; *at < former->count; ++*at) {
        const struct run *old = run_at(former, *at);
        uint64_t offset = (uint64_t)run[RUN_FIRST_ID] - (uint64_t)old->numbers[RUN_FIRST_ID];
        if (old->numbers[RUN_LEVEL] > run[RUN_LEVEL])
            break;
        if (old->numbers[RUN_LEVEL] == run[RUN_LEVEL] && old->numbers[RUN_TXID] == run[RUN_TXID] &&
            offset < (uint64_t)old->numbers[RUN_COUNT])
            return old->place + (int64_t)offset;
    }
    return 0;
}

/* Any rising places would be right. Keeping the former ones makes the changes few. */
static void assign_places(const struct ring *runs, const struct ring *former)
{
    size_t at = 0;
    for (size_t i = 0; i < runs->count; i++) {
        int64_t kept = former_place(former, &at, run_at(runs, i)->numbers);
        int64_t lowest = first_free_place(runs, i);
        run_at(runs, i)->place = kept > lowest ? kept : lowest;
    }
}

static void add_numbers(struct array *array, const struct run *run)
{
    for (int i = 0; i < RUN_SIZE; i++)
        array_add_integer(array, run->numbers[i]);
}

static int64_t place_at(const struct ring *runs, size_t index)
{
    return index < runs->count ? run_at(runs, index)->place : INT64_MAX;
}

static void add_differences(struct pending_save *save, const struct ring *runs,
                            const struct ring *former)
{
    for (size_t i = 0, old = 0; i < runs->count || old < former->count;) {
        if (place_at(former, old) < place_at(runs, i)) {
            array_add_integer(&save->removed, place_at(former, old++));
            continue;
        }
        const struct run *run = run_at(runs, i++);
        if (place_at(former, old) == run->place &&
            memcmp(run_at(former, old++), run, sizeof *run) == 0)
            continue;
        array_add_integer(&save->written, run->place);
        add_numbers(&save->written, run);
    }
}

/* How many numbers of changes may pile up on these runs. */
static size_t allowance(const struct ring *runs)
{
    return runs->count * RUN_SIZE / 2;
}

static bool encode_changes(struct pending *pending, const struct ring *runs,
                           struct pending_save *save)
{
    if (!pending->is_committed || pending->runs.count == 0)
        return false;
    assign_places(runs, &pending->runs);
    add_differences(save, runs, &pending->runs);
    size_t numbers = (size_t)save->removed.count + save->written.count;
    pending->changed_numbers += numbers ? numbers + ROW_NUMBERS : 0;
    if (pending->changed_numbers >= allowance(runs)) {
        buffer_free(&save->removed.encoded);
        buffer_free(&save->written.encoded);
        return false;
    }
    save->form = PENDING_CHANGES;
    save->number = ++pending->changes;
    pending->may_have_changes = true;
    return true;
}

static void encode_whole(struct pending *pending, const struct ring *runs,
                         struct pending_save *save)
{
    assign_places(runs, &(struct ring){0});
    for (size_t i = 0; i < runs->count; i++)
        add_numbers(&save->whole, run_at(runs, i));
    save->form = pending->may_have_changes ? PENDING_FOLDED : PENDING_WHOLE;
    pending->changes = 0;
    pending->changed_numbers = 0;
}

struct pending_save pending_encode(struct stored_queue *stored, bool omits_ready)
{
    struct pending *pending = stored->pending;
    struct ring runs = {0};
    struct pending_save save = {.oldest_txid = list_runs(stored->queue, omits_ready, &runs)};
    if (!encode_changes(pending, &runs, &save))
        encode_whole(pending, &runs, &save);
    pending->entries = 0;
    for (size_t i = 0; i < runs.count; i++)
        pending->entries += run_at(&runs, i)->numbers[RUN_COUNT];
    ring_free(&pending->runs);
    pending->runs = runs;
    if (allowance(&runs) < (size_t)2 * ROW_NUMBERS)
        ring_free(&pending->runs);
    pending->is_committed = false;
    return save;
}

int64_t pending_entries(const struct stored_queue *stored)
{
    return stored->pending->entries;
}

void pending_note_committed(struct stored_queue *stored)
{
    stored->pending->is_committed = true;
    stored->pending->may_have_changes = stored->pending->changes > 0;
}

/* The entries are paged out, and share the run's bytes evenly until each is fetched. */
static void restore_run(struct stored_queue *stored, const int64_t *run)
{
    uint8_t highest = stored->options.max_priority;
    struct saved_entry entry = {
        .event.txid = run[RUN_TXID],
        .deliveries = (uint32_t)run[RUN_DELIVERIES],
        .level = run[RUN_LEVEL] < highest ? (uint8_t)run[RUN_LEVEL] : highest,
        .suspect = (run[RUN_FLAGS] & FLAG_SUSPECT) ||
                   range_set_contains(backlogs_suspect(stored), run[RUN_TXID]),
    };
    for (int64_t i = 0; i < run[RUN_COUNT]; i++) {
        entry.event.id = run[RUN_FIRST_ID] + i;
        entry.size =
            (uint32_t)(run[RUN_BYTES] / run[RUN_COUNT] + (i < run[RUN_BYTES] % run[RUN_COUNT]));
        storage_restore_entry(stored->queue, entry);
    }
}

void pending_restore(struct stored_queue *stored, struct integers whole)
{
    for (size_t at = 0; at + RUN_SIZE <= whole.count; at += RUN_SIZE) {
        int64_t run[RUN_SIZE];
        for (size_t i = 0; i < RUN_SIZE; i++)
            run[i] = integer_at(whole, at + i);
        restore_run(stored, run);
    }
}
