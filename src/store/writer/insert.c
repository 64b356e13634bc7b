#include "store/writer/insert.h"

#include "store/pgque/backlog.h"
#include "store/pgque/event.h"
#include "store/pgque/new_events.h"
#include "store/pgque/queue_mode.h"
#include "store/pgque/rotation.h"
#include "store/pgque/sequence.h"

/* Small messages go in arrays. PostgreSQL copies an array several times, and starts such an insert
 * more slowly, so a message that is large or alone gets a statement of its own. An array is short
 * enough for those copies to stay in the processor's cache. */
enum { LARGE_BODY = 64 << 10, ARRAY_BYTES = 256 << 10 };

/* Copying an event inside PostgreSQL costs more than sending some kilobytes again, so smaller
 * messages are copied only in a transaction that has sent much. */
enum { COPIED_BODY = 256 << 10, SENT_BEFORE_COPYING = 4 << 20, STATEMENT_WEIGHT = 16 << 10 };

/* Putting a longer body into base64 would hold up the event loop, so PostgreSQL does it. */
enum { LONGEST_ENCODED_BODY = 1 << 20 };

struct sent_message {
    struct map_node node;
    const struct message *message;
    struct bytes queue; /* borrowed */
    size_t index;       /* among the transaction's events in that queue */
};

void sent_messages_free(struct sent_messages *sent)
{
    map_for_each (item, &sent->by_address, struct sent_message) {
        map_remove(&sent->by_address, &item->node);
        free(item);
    }
}

void insert_add(struct insert *insert, struct message *message)
{
    insert->messages = grow_array(insert->messages, &insert->capacity, insert->count + 1,
                                  sizeof(struct message *));
    insert->messages[insert->count++] = message;
}

void insert_free(struct insert *insert)
{
    free(insert->messages);
}

/* How many messages from `first` on go into one statement. */
static size_t run_length(const struct insert *insert, size_t first)
{
    size_t end = first;
    for (size_t bytes = 0; end < insert->count && bytes < ARRAY_BYTES &&
                           insert->messages[end]->body_size < LARGE_BODY;
         end++)
        bytes += message_footprint(insert->messages[end]);
    return end > first ? end - first : 1;
}

static enum insert_form form_for(size_t count)
{
    return count == 1 ? INSERT_ONE : INSERT_MANY;
}

void insert_announce(const struct insert *insert, struct stored_queue *stored,
                     struct prepared_inserts *prepared)
{
    for (size_t first = 0, count; first < insert->count; first += count) {
        count = run_length(insert, first);
        prepared_inserts_expect(prepared, stored, form_for(count));
    }
}

/* Where the next message has been inserted already, or else NULL, and then it is taken to be.
 * _append_copy finds it by its rank in order of id, which retries would upset with their old ids.
 */
static const struct sent_message *find_or_note(const struct insert *insert,
                                               const struct stored_queue *stored,
                                               struct sent_messages *sent)
{
    const struct message *message = insert->messages[insert->sent];
    if (insert->is_hidden ||
        message->body_size < (sent->bytes < SENT_BEFORE_COPYING ? COPIED_BODY : LARGE_BODY))
        return NULL;
    struct sent_message *item =
        MAP_FIND(&sent->by_address, bytes_at(&message, sizeof message), struct sent_message);
    if (item || !insert->is_alone)
        return item;
    item = allocate(sizeof *item);
    *item = (struct sent_message){.message = message, .queue = stored->name, .index = insert->sent};
    map_add(&sent->by_address, &item->node, bytes_at(&item->message, sizeof message));
    return NULL;
}

static void send_copy(struct insert *insert, const struct stored_queue *stored,
                      struct write_target *target, const struct sent_message *source)
{
    struct parameters parameters = {0};
    parameter_bytes(&parameters, stored->name);
    parameter_bytes(&parameters, source->queue);
    parameter_integer(&parameters, (int64_t)source->index);
    pg_send(target->connection, "append_copy", &parameters);
    target->budget -= source->message->body_size;
    insert->sent++;
}

static void send_run(struct insert *insert, struct stored_queue *stored,
                     struct write_target *target, const char *mark)
{
    struct message *const *messages = insert->messages + insert->sent;
    size_t count = run_length(insert, insert->sent);
    enum insert_form form = insert->is_hidden ? INSERT_MANY : form_for(count);
    struct parameters parameters = {0};
    parameter_bytes(&parameters, stored->name);
    parameter_time(&parameters,
                   event_time_to_stored(&stored->context->database_clock, target->time));
    const char *statement =
        insert->is_hidden ? "append_hidden" : insert_statement(target->prepared, stored, form);
    if (form == INSERT_MANY)
        parameter_events(&parameters, messages, count, mark);
    else if ((*messages)->body_size <= LONGEST_ENCODED_BODY)
        parameter_event(&parameters, *messages, mark);
    else if (parameter_unencoded_event(&parameters, *messages, mark))
        statement = "append_binary";
    for (int i = 0; i < parameters.count; i++) {
        target->budget -= parameters.lengths[i];
        target->sent->bytes += (size_t)parameters.lengths[i];
    }
    pg_send(target->connection, statement, &parameters);
    insert->sent += count;
}

bool insert_send(struct insert *insert, struct stored_queue *stored, struct write_target *target,
                 const char *mark)
{
    while (insert->sent < insert->count && target->budget > 0) {
        const struct sent_message *source = find_or_note(insert, stored, target->sent);
        assert(!source || !mark || insert->sent);
        if (source)
            send_copy(insert, stored, target, source);
        else
            send_run(insert, stored, target, insert->sent ? NULL : mark);
        insert->statements++;
        target->budget -= STATEMENT_WEIGHT;
    }
    return insert->sent == insert->count;
}

void insert_apply(const struct insert *insert, struct stored_queue *stored, int64_t txid,
                  PGresult *const *results)
{
    struct stored_message message = {.event.txid = txid,
                                     .enqueued_at = context_now(stored->context),
                                     .queue_ttl = ttl_history_at(&stored->ttls, NEVER)};
    bool takes_all = mode_takes_all(stored);
    size_t next = 0;
    size_t bytes = 0;
    for (size_t i = 0; i < insert->statements; i++) {
        struct row row = row_of(results[i], 0);
        struct integers ids = row_integers(&row);
        sequence_note_all_seen(stored, ids);
        for (size_t k = 0; k < ids.count && next < insert->count; k++) {
            message.message = insert->messages[next++];
            message.event.id = integer_at(ids, k);
            bytes += message_footprint(message.message);
            if (!takes_all)
                continue;
            message_retain(message.message);
            backlog_cache(stored, message);
        }
    }
    rotation_add_bytes(stored, bytes);
    mode_note_searched(stored, RANGE_SET_OF(txid, txid + 1));
    note_new_events(stored);
    backlogs_load_cached(stored);
    storage_schedule(stored->queue);
}
