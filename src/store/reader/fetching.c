#include "store/reader/fetching.h"

#include "base/memory.h"
#include "store/pgque/address.h"
#include "store/pgque/entry_addresses.h"
#include "store/pgque/loss.h"

enum {
    MOST_FETCHED = 8192,
    LEAST_ENVELOPE_BYTES = 256 << 10, /* that a fetch may bring, whatever the window */
};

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

/* Returns whether the entry had another address. */
static bool update_address(struct entry *entry, uint64_t address)
{
    struct event_key event = storage_entry(entry).event;
    bool has_moved = event.address && event.address != address;
    event.address = address;
    storage_set_event(entry, event);
    return has_moved;
}

static void apply_fetch(struct page_request *request, const PGresult *result)
{
    struct stored_queue *stored = request->stored;
    int64_t missing = 0;
    size_t moved = 0;
    for (size_t i = 0; i < request->entry_count; i++) {
        struct entry *entry = request->entries[i];
        int index = find_row(result, request->keys[i]);
        bool was_copied = storage_entry(entry).event.txid != request->keys[i].txid;
        if (index >= 0 && !was_copied)
            moved += update_address(entry, address_in(result, index));
        if (index < 0 ? was_copied : has_only_key(result, index))
            continue;
        missing += index < 0 && !storage_is_settled(entry);
        storage_page_in(stored->queue, entry,
                        index < 0 ? (struct stored_message){0} : message_in(stored, result, index));
        request->entries[i] = NULL;
    }
    if (moved > request->entry_count / 2)
        entry_addresses_forget(stored);
    loss_report(stored, missing);
}

struct pg_connection *fetch_bodies(struct page_request request)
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
    struct key_list keys = {0};
    size_t bytes = 0;
    for (size_t i = 0; i < request.entry_count; i++) {
        struct saved_entry entry = storage_entry(request.entries[i]);
        entry_addresses_note_use(request.stored, entry);
        request.keys[i] = entry.event;
        key_list_add(&keys, entry.event);
        bytes += entry.size;
    }
    request.may_be_long = bytes > SHORT_READ_BYTES;
    struct parameters parameters = {0};
    parameter_bytes(&parameters, request.stored->name);
    parameter_keys(&parameters, &keys);
    parameter_addresses(&parameters, &keys.addresses);
    parameter_integer(&parameters, (int64_t)storage_largest_read(request.stored->queue));
    parameter_integer(
        &parameters, greater((int64_t)storage_window(request.stored->queue), LEAST_ENVELOPE_BYTES));
    return page_request_send(request, "fetch", &parameters);
}

static void apply_addresses(struct page_request *request, const PGresult *result)
{
    struct row row = row_of(result, 0);
    entry_addresses_set(request->stored, row_bytes(&row));
}

struct pg_connection *fetch_addresses(struct page_request request)
{
    struct parameters parameters = {0};
    size_t count = entry_addresses_ask(request.stored, &parameters);
    request.apply = apply_addresses;
    request.may_be_long = count > SLICE_EVENTS;
    return count ? page_request_send(request, "locate", &parameters) : NULL;
}
