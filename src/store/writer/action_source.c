#include "store/writer/action_source.h"

#include "base/memory.h"
#include "store/pgque/backlog_removal.h"
#include "store/pgque/cursor.h"
#include "store/pgque/event.h"
#include "store/reader/reader.h"
#include "store/writer/delayed_retries.h"
#include "store/writer/finished.h"

enum { PAGE_ROWS = 2048, PAGE_BYTES = 1 << 20 };

/* Where a row of _next_chosen is from, unless it has the number of an entry, counted from 1. */
enum { FROM_BACKLOG = 0, FROM_RETRIES = -1 };

enum read_step { READ_TO_OPEN, READ_NEXT_PAGE, READ_AT_END };

struct action_source {
    struct stored_queue *stored;
    struct action *action;
    struct action_options options;
    enum read_step step;
    struct ring entries; /* struct entry *, pinned, in order of delivery */
    struct ring leaving; /* those of them that are marked as removing */

    /* What has left, and is not yet sent. */
    struct array ids;
    struct array retry_dues;
    struct array retry_ids;
    struct finished_batch finished;
};

struct action_source *action_source_create(struct stored_queue *stored, struct action *action,
                                           struct action_options options)
{
    struct action_source *source = allocate(sizeof *source);
    *source = (struct action_source){
        .stored = stored_queue_retain(stored), .action = action, .options = options};
    backlogs_begin_removal(stored);
    return source;
}

static struct entry *entry_at(const struct ring *entries, size_t index)
{
    return *RING_AT(entries, index, struct entry *);
}

void action_source_destroy(struct action_source *source, bool has_committed)
{
    struct stored_queue *stored = source->stored;
    for (size_t i = 0; i < source->leaving.count && !has_committed; i++)
        storage_set_removing(entry_at(&source->leaving, i), false);
    for (size_t i = 0; i < source->entries.count; i++)
        storage_unpin(stored->queue, entry_at(&source->entries, i));
    backlogs_end_removal(stored, has_committed);
    reader_load(stored);
    finished_batch_end(&source->finished, stored, has_committed);
    stored_queue_release(stored);
    ring_free(&source->entries);
    ring_free(&source->leaving);
    buffer_free(&source->ids.encoded);
    buffer_free(&source->retry_dues.encoded);
    buffer_free(&source->retry_ids.encoded);
    free(source);
}

static int compare_entries(const void *one, const void *other)
{
    return storage_compare_places(*(struct entry *const *)one, *(struct entry *const *)other);
}

static void list_entries(struct action_source *source)
{
    const struct queue *queue = source->stored->queue;
    for (struct entry *entry = NULL; (entry = storage_next_entry(queue, entry));) {
        if (!message_filter_takes_id(source->options.filter, storage_entry(entry).event.id))
            continue;
        storage_pin(entry);
        *RING_PUSH(&source->entries, struct entry *) = entry;
    }
    if (source->entries.count)
        qsort(source->entries.items, source->entries.count, sizeof(struct entry *),
              compare_entries);
}

static void parameter_entries(struct parameters *parameters, const struct ring *entries)
{
    struct array txids = {0};
    struct array ids = {0};
    struct array levels = {0};
    for (size_t i = 0; i < entries->count; i++) {
        struct saved_entry entry = storage_entry(entry_at(entries, i));
        array_add_integer(&txids, entry.event.txid);
        array_add_integer(&ids, entry.event.id);
        array_add_integer(&levels, entry.level);
    }
    parameter_integers(parameters, &txids);
    parameter_integers(parameters, &ids);
    parameter_integers(parameters, &levels);
}

static void parameter_filter(struct parameters *parameters, const struct action_source *source)
{
    json_t *filter = message_filter_to_json(source->options.filter);
    parameter_owned_text(parameters, json_dumps(filter, JSON_COMPACT));
    json_decref(filter);
}

static void send_open(struct action_source *source, struct pg_connection *connection)
{
    const struct stored_queue *stored = source->stored;
    list_entries(source);
    struct range_set txids = {0};
    backlogs_safely_counted(stored, &txids);
    struct parameters parameters = {0};
    parameter_bytes(&parameters, stored->name);
    parameter_entries(&parameters, &source->entries);
    parameter_owned_text(&parameters, cursor_encode_backlogs(stored));
    parameter_set(&parameters, &txids);
    parameter_levels(&parameters, stored);
    parameter_filter(&parameters, source);
    parameter_integer(&parameters, source->options.needs_messages);
    parameter_integer(&parameters, (int64_t)storage_largest_read(stored->queue));
    parameter_bytes(&parameters,
                    bytes_of_text(source->options.request ? source->options.request : ""));
    pg_send(connection, "open_chosen", &parameters);
    range_set_free(&txids);
}

static void send_open_done(const struct action_source *source, struct pg_connection *connection)
{
    struct parameters parameters = {0};
    parameter_bytes(&parameters, source->stored->name);
    parameter_filter(&parameters, source);
    parameter_integer(&parameters, (int64_t)storage_largest_read(source->stored->queue));
    parameter_bytes(&parameters,
                    bytes_of_text(source->options.request ? source->options.request : ""));
    pg_send(connection, "open_done", &parameters);
}

size_t action_source_send_read(struct action_source *source, struct pg_connection *connection)
{
    size_t statements = 0;
    if (source->step == READ_AT_END)
        return 0;
    if (source->step == READ_TO_OPEN) {
        statements += delayed_retries_send_deletion(source->stored, connection) + 1;
        if (source->options.offers_done)
            send_open_done(source, connection);
        else
            send_open(source, connection);
        source->step = READ_NEXT_PAGE;
    }
    struct parameters parameters = {0};
    parameter_integer(&parameters, PAGE_ROWS);
    parameter_integer(&parameters, PAGE_BYTES);
    pg_send(connection, "next_chosen", &parameters);
    return statements + 1;
}

size_t action_source_send_removals(struct action_source *source, struct pg_connection *connection)
{
    if (!source->ids.count)
        return 0;
    struct parameters parameters = {0};
    parameter_bytes(&parameters, source->stored->name);
    parameter_integers(&parameters, &source->ids);
    parameter_integers(&parameters, &source->retry_dues);
    parameter_integers(&parameters, &source->retry_ids);
    pg_send(connection, "record_removed", &parameters);
    source->ids = source->retry_dues = source->retry_ids = (struct array){0};
    return 1 + finished_batch_send_removed(&source->finished, source->stored, connection);
}

static void note_leaving(struct action_source *source, const struct offer *offer, uint8_t level)
{
    array_add_integer(&source->ids, offer->id);
    if (offer->entry) {
        storage_set_removing(offer->entry, true);
        *RING_PUSH(&source->leaving, struct entry *) = offer->entry;
        backlogs_note_loaded_leaving(source->stored);
    } else if (!offer->is_retry) {
        backlog_note_leaving(source->stored, level, offer->size);
    }
}

static void offer_row(struct action_source *source, struct row row)
{
    int64_t origin = row_integer(&row);
    uint8_t level = (uint8_t)row_integer(&row);
    struct offer offer = {.is_retry = origin == FROM_RETRIES};
    offer.size = (uint32_t)row_integer(&row);
    int64_t due = row_integer(&row);
    int64_t retry_id = row_integer(&row);
    struct row event = row;
    int64_t txid = row_integer(&row);
    offer.id = row_integer(&row);
    offer.entry = origin > FROM_BACKLOG ? entry_at(&source->entries, (size_t)origin - 1) : NULL;
    if (offer.entry && storage_is_removing(offer.entry)) /* two rows have its key */
        return;
    if (source->options.needs_messages)
        offer.message = event_read_in(source->stored, event).message;
    bool leaves = storage_offer(source->action, &offer);
    if (leaves)
        note_leaving(source, &offer, level);
    if (leaves && !offer.is_retry)
        finished_batch_add_event(&source->finished, source->stored,
                                 (struct event_key){.txid = txid, .id = offer.id},
                                 offer.entry ? storage_entry(offer.entry).deliveries : 0);
    if (leaves && offer.is_retry) {
        array_add_integer(&source->retry_dues, due);
        array_add_integer(&source->retry_ids, retry_id);
    }
    message_release(offer.message);
}

void action_source_take_page(struct action_source *source, const PGresult *result)
{
    if (PQntuples(result) == 0 || !stored_queue_is_live(source->stored))
        source->step = READ_AT_END;
    for (int i = 0; i < PQntuples(result) && source->step != READ_AT_END; i++)
        offer_row(source, row_of(result, i));
}
