#include "store/writer/action_batch.h"

#include "base/memory.h"
#include "store/writer/action_source.h"

enum { PART_MESSAGES = 4096, PART_BYTES = 2 << 20 };

struct target {
    struct stored_queue *stored;
    struct insert insert; /* of the next part, with a reference to each message */
};

struct action_batch {
    struct action *action;
    const char *request;
    struct stored_queue *stored;  /* the source, or NULL if that is in memory */
    struct action_source *source; /* likewise */
    struct ring targets;
    const struct stored_queue *marked;
    size_t page_statement; /* in the part under way, counted from 1; 0 if it reads no page */
    bool reaches_subscribers;
    bool is_finished;
};

struct action_batch *action_batch_create(const struct change *change)
{
    struct action_options options = storage_begin_action(change->action);
    struct stored_queue *stored = change->queue_count ? storage_attached(change->queues[0]) : NULL;
    struct action_batch *batch = allocate(sizeof *batch);
    *batch = (struct action_batch){
        .action = change->action,
        .request = options.request ? options.request : "",
        .reaches_subscribers = options.reaches_subscribers,
        .stored = stored,
        .source = stored ? action_source_create(stored, change->action, options) : NULL,
        .marked = stored};
    return batch;
}

void action_batch_destroy(struct action_batch *batch, bool has_committed)
{
    if (batch->source)
        action_source_destroy(batch->source, has_committed);
    for (size_t i = 0; i < batch->targets.count; i++)
        stored_queue_release(RING_AT(&batch->targets, i, struct target)->stored);
    ring_free(&batch->targets);
    free(batch);
}

static struct target *target_for(struct action_batch *batch, struct stored_queue *stored)
{
    for (size_t i = batch->targets.count; i-- > 0;)
        if (RING_AT(&batch->targets, i, struct target)->stored == stored)
            return RING_AT(&batch->targets, i, struct target);
    struct target *target = RING_PUSH(&batch->targets, struct target);
    *target = (struct target){.stored = stored_queue_retain(stored)};
    return target;
}

/* A target that has gone is passed over here, and fails the transaction at its end. Returns whether
 * no addition is left. */
static bool gather_additions(struct action_batch *batch)
{
    size_t bytes = 0;
    for (size_t count = 0; count < PART_MESSAGES && bytes < PART_BYTES; count++) {
        struct addition addition;
        if (!storage_next_addition(batch->action, &addition))
            return true;
        bytes += message_footprint(addition.message);
        struct stored_queue *stored = storage_attached(addition.queue);
        if (stored)
            insert_add(&target_for(batch, stored)->insert, addition.message);
        else
            message_release(addition.message);
    }
    return false;
}

static size_t send_insert(struct action_batch *batch, struct target *target,
                          const struct write_target *where, const char *mark)
{
    struct insert *insert = &target->insert;
    insert->is_hidden = !batch->reaches_subscribers;
    struct sent_messages sent = {0}; /* stays empty, as the insert is not alone */
    struct write_target whole = {.connection = where->connection,
                                 .prepared = where->prepared,
                                 .time = where->time,
                                 .budget = INT64_MAX,
                                 .sent = &sent};
    insert_send(insert, target->stored, &whole, batch->marked ? NULL : mark);
    if (!batch->marked)
        batch->marked = target->stored;
    size_t statements = insert->statements;
    for (size_t i = 0; i < insert->count; i++)
        message_release(insert->messages[i]);
    insert_free(insert);
    *insert = (struct insert){0};
    return statements;
}

static void send_finish(struct action_batch *batch, struct pg_connection *connection,
                        const char *mark)
{
    const char *obstacle = storage_action_obstacle(batch->action);
    json_t *report = storage_action_report(batch->action);
    struct parameters parameters = {0};
    parameter_bytes(&parameters, batch->stored ? batch->stored->name : NO_BYTES);
    parameter_bytes(&parameters, bytes_of_text(mark));
    parameter_bytes(&parameters, bytes_of_text(obstacle ? obstacle : ""));
    parameter_bytes(&parameters, bytes_of_text(batch->request));
    parameter_owned_text(&parameters, json_dumps(report, JSON_COMPACT));
    pg_send(connection, "finish_action", &parameters);
    json_decref(report);
    batch->is_finished = true;
}

bool action_batch_send(struct action_batch *batch, struct write_target *target, const char *mark)
{
    if (batch->is_finished)
        return false;
    bool has_all = gather_additions(batch);
    size_t statements = 0;
    for (size_t i = 0; i < batch->targets.count; i++)
        if (RING_AT(&batch->targets, i, struct target)->insert.count)
            statements +=
                send_insert(batch, RING_AT(&batch->targets, i, struct target), target, mark);
    if (has_all && batch->source) {
        statements += action_source_send_removals(batch->source, target->connection);
        size_t reads = action_source_send_read(batch->source, target->connection);
        statements += reads;
        batch->page_statement = reads ? statements : 0;
    }
    if (statements == 0)
        send_finish(batch, target->connection, mark);
    return true;
}

void action_batch_take(struct action_batch *batch, PGresult *const *results)
{
    if (batch->page_statement)
        action_source_take_page(batch->source, results[batch->page_statement - 1]);
    batch->page_statement = 0;
}

const struct stored_queue *action_batch_marked_queue(const struct action_batch *batch)
{
    return batch->marked;
}
