#include "store/pgque/locations.h"

#include <assert.h>

#include "base/memory.h"

struct chunk {
    struct range txids; /* spans those of its events */
    size_t count;
    size_t capacity;
    struct location items[];
};

static size_t size_of_chunk(size_t capacity)
{
    return sizeof(struct chunk) + capacity * sizeof(struct location);
}

static void account(struct locations *locations, struct meter *meter, size_t freed, size_t taken)
{
    locations->bytes += taken - freed;
    meter->located += taken - freed;
    meter->used += taken - freed;
}

/* `chunk` may be NULL. A capacity of 0 frees it, and gives NULL. */
static struct chunk *resize(struct locations *locations, struct meter *meter, struct chunk *chunk,
                            size_t capacity)
{
    account(locations, meter, chunk ? size_of_chunk(chunk->capacity) : 0,
            capacity ? size_of_chunk(capacity) : 0);
    if (capacity == 0) {
        free(chunk);
        return NULL;
    }
    struct chunk *resized = reallocate(chunk, size_of_chunk(capacity));
    if (!chunk)
        *resized = (struct chunk){.txids = {RANGE_OPEN, 0}};
    resized->capacity = capacity;
    return resized;
}

static void append(struct chunk *chunk, struct location location)
{
    chunk->items[chunk->count++] = location;
    chunk->txids.start = lesser(chunk->txids.start, location.event.txid);
    chunk->txids.end = greater(chunk->txids.end, location.event.txid + 1);
}

static void keep_unless_empty(struct locations *locations, struct meter *meter, struct chunk *chunk)
{
    if (chunk->count < chunk->capacity)
        chunk = resize(locations, meter, chunk, chunk->count);
    if (chunk)
        *RING_PUSH(&locations->chunks, struct chunk *) = chunk;
}

void locations_add(struct locations *locations, struct meter *meter, const struct range_set *txids,
                   struct bytes found)
{
    range_set_add_all(&locations->txids, txids);
    struct chunk *chunk = resize(locations, meter, NULL, location_count(found));
    if (!chunk)
        return;
    for (size_t i = 0; i < chunk->capacity; i++) {
        struct location location = location_at(found, i);
        if (range_set_contains(txids, location.event.txid))
            append(chunk, location);
    }
    keep_unless_empty(locations, meter, chunk);
}

static struct chunk *chunk_at(const struct ring *chunks, size_t index)
{
    return *RING_AT(chunks, index, struct chunk *);
}

static bool may_have(const struct chunk *chunk, const struct range_set *txids)
{
    return range_set_least_shared(RANGE_SET_OF(chunk->txids.start, chunk->txids.end), txids) !=
           RANGE_OPEN;
}

/* Takes out the events of `txids`. Those after `after_id` go into `taker`, unless that is NULL. */
static void take_from(struct chunk *chunk, const struct range_set *txids, int64_t after_id,
                      struct chunk *taker)
{
    size_t count = chunk->count;
    *chunk = (struct chunk){.txids = {RANGE_OPEN, 0}, .capacity = chunk->capacity};
    for (size_t i = 0; i < count; i++) {
        struct location location = chunk->items[i];
        if (!range_set_contains(txids, location.event.txid))
            append(chunk, location);
        else if (taker && location.event.id > after_id)
            append(taker, location);
    }
}

/* The same, for all chunks. */
static void take(struct locations *locations, struct meter *meter, const struct range_set *txids,
                 int64_t after_id, struct chunk *taker)
{
    struct ring chunks = locations->chunks;
    locations->chunks = (struct ring){0};
    for (size_t i = 0; i < chunks.count; i++) {
        if (may_have(chunk_at(&chunks, i), txids))
            take_from(chunk_at(&chunks, i), txids, after_id, taker);
        keep_unless_empty(locations, meter, chunk_at(&chunks, i));
    }
    ring_free(&chunks);
    range_set_remove_all(&locations->txids, txids);
}

static int compare_ids(const void *one, const void *other)
{
    int64_t a = ((const struct location *)one)->event.id;
    int64_t b = ((const struct location *)other)->event.id;
    return (a > b) - (a < b);
}

void locations_plan(struct locations *locations, struct meter *meter, const struct range_set *slice,
                    int64_t after_id)
{
    assert(!locations->plan);
    size_t most = 1; /* a plan may be empty */
    for (size_t i = 0; i < locations->chunks.count; i++)
        if (may_have(chunk_at(&locations->chunks, i), slice))
            most += chunk_at(&locations->chunks, i)->count;
    struct chunk *plan = resize(locations, meter, NULL, most);
    take(locations, meter, slice, after_id, plan);
    qsort(plan->items, plan->count, sizeof *plan->items, compare_ids);
    locations->plan = resize(locations, meter, plan, plan->count + 1);
    locations->passed = 0;
}

struct tally locations_next(const struct locations *locations, struct tally most,
                            struct address_list *addresses, int64_t *last_id)
{
    struct tally next = {0};
    for (size_t i = locations->passed; i < locations->plan->count; i++) {
        const struct location *location = &locations->plan->items[i];
        bool fits = next.count < most.count && next.bytes + location->weight <= most.bytes;
        if (!fits && next.count && location->event.id != *last_id)
            break;
        tally_add_to(&next, (struct tally){1, location->weight});
        address_list_add(addresses, location->event.address);
        *last_id = location->event.id;
    }
    return next;
}

bool locations_pass(struct locations *locations, struct meter *meter, int64_t last_id)
{
    struct chunk *plan = locations->plan;
    if (!plan)
        return false;
    while (locations->passed < plan->count && plan->items[locations->passed].event.id <= last_id)
        locations->passed++;
    if (locations->passed == plan->count)
        locations->plan = resize(locations, meter, plan, 0);
    return !locations->plan;
}

void locations_trim(struct locations *locations, struct meter *meter)
{
    int64_t end = RANGE_OPEN;
    for (size_t i = 0; i < locations->chunks.count; i++)
        end = lesser(end, chunk_at(&locations->chunks, i)->txids.end);
    take(locations, meter, RANGE_SET_OF(end, RANGE_OPEN), 0, NULL);
}

void locations_clear(struct locations *locations, struct meter *meter)
{
    for (size_t i = 0; i < locations->chunks.count; i++)
        resize(locations, meter, chunk_at(&locations->chunks, i), 0);
    resize(locations, meter, locations->plan, 0);
    ring_free(&locations->chunks);
    range_set_free(&locations->txids);
    *locations = (struct locations){0};
}
