#include "store/pgque/entry_addresses.h"

#include "store/pgque/address.h"

enum {
    LEAST_LOCATED = 256,
    MOST_LOCATED = 1 << 22,
    /* Locating walks all entries. If it helps less than one in this many, the next must wait. */
    WORTHWHILE_SHARE = 16,
    PAUSE_MS = 1000,
};

static bool lacks_address(struct saved_entry entry)
{
    return entry.is_paged_out && !entry.event.address;
}

void entry_addresses_note_use(struct stored_queue *stored, struct saved_entry entry)
{
    if (lacks_address(entry) && context_now(stored->context) >= stored->locating.paused_until)
        stored->locating.is_wanted = true;
}

bool entry_addresses_are_wanted(const struct stored_queue *stored)
{
    return stored->locating.is_wanted;
}

static void note_walk(struct stored_queue *stored, size_t entries, size_t located)
{
    bool must_pause = entries > LEAST_LOCATED * WORTHWHILE_SHARE + located * WORTHWHILE_SHARE;
    stored->locating.is_wanted = false;
    stored->locating.paused_until = must_pause ? context_now(stored->context) + PAUSE_MS : 0;
}

size_t entry_addresses_ask(struct stored_queue *stored, struct parameters *parameters)
{
    struct range_set txids = {0};
    struct array ids = {0};
    size_t entries = 0;
    for (const struct entry *at = NULL;
         ids.count < MOST_LOCATED && (at = storage_next_entry(stored->queue, at)); entries++) {
        struct saved_entry entry = storage_entry(at);
        if (!lacks_address(entry))
            continue;
        range_set_add(&txids, entry.event.txid, entry.event.txid + 1);
        array_add_integer(&ids, entry.event.id);
    }
    size_t count = ids.count < LEAST_LOCATED ? 0 : ids.count;
    note_walk(stored, entries, count);
    if (count) {
        parameter_bytes(parameters, stored->name);
        parameter_set(parameters, &txids);
        parameter_integers(parameters, &ids);
    } else {
        buffer_free(&ids.encoded);
    }
    range_set_free(&txids);
    return count;
}

/* The locations are in order of key, as entries mostly are. So `*next` is tried first. */
static uint64_t find_address(struct bytes locations, struct event_key key, size_t *next)
{
    size_t low = 0;
    size_t high = location_count(locations);
    for (size_t at = *next < high ? *next : 0; low < high; at = (low + high) / 2) {
        struct event_key found = location_at(locations, at).event;
        if (found.txid == key.txid && found.id == key.id) {
            *next = at + 1;
            return found.address;
        }
        if (found.txid < key.txid || (found.txid == key.txid && found.id < key.id))
            low = at + 1;
        else
            high = at;
    }
    return 0;
}

void entry_addresses_set(struct stored_queue *stored, struct bytes locations)
{
    size_t entries = 0;
    size_t next = 0;
    for (struct entry *at = NULL; (at = storage_next_entry(stored->queue, at)); entries++) {
        struct event_key event = storage_entry(at).event;
        if (!event.address && (event.address = find_address(locations, event, &next)))
            storage_set_event(at, event);
    }
    note_walk(stored, entries, location_count(locations));
}

void entry_addresses_forget(struct stored_queue *stored)
{
    for (struct entry *at = NULL; (at = storage_next_entry(stored->queue, at));) {
        struct event_key event = storage_entry(at).event;
        event.address = 0;
        storage_set_event(at, event);
    }
    stored->locating.is_wanted = true;
}
