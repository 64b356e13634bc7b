#include "broker/configuration.h"
#include "broker/vhost.h"
#include "store/cursor.h"
#include "store/startup.h"
#include "store/state.h"

/* Each of these returns false for a row that this server cannot make sense of. */

static bool load_start(struct postgres_store *store, struct row *row)
{
    store->epoch = row_integer(row);
    store->writer.durable_txid = row_integer(row);
    return true;
}

static bool load_configuration(struct postgres_store *store, struct row *row)
{
    configuration_apply(store->broker, row_bytes(row));
    return true;
}

static struct vhost *row_vhost(const struct postgres_store *store, struct row *row)
{
    return MAP_FIND(&store->broker->vhosts, row_bytes(row), struct vhost);
}

static bool load_exchange(struct postgres_store *store, struct row *row)
{
    struct vhost *vhost = row_vhost(store, row);
    struct exchange_definition definition = {.durable = true};
    definition.name = row_bytes(row);
    definition.type = row_bytes(row);
    definition.auto_delete = row_boolean(row);
    definition.internal = row_boolean(row);
    definition.arguments = row_bytes(row);
    if (!exchange_type_named(definition.type) || vhost_find_exchange(vhost, definition.name))
        return false;
    exchange_create(vhost, &definition);
    return true;
}

static bool load_queue(struct postgres_store *store, struct row *row)
{
    struct vhost *vhost = row_vhost(store, row);
    struct queue_definition definition = {.durable = true};
    definition.name = row_bytes(row);
    definition.auto_delete = row_boolean(row);
    definition.arguments = row_bytes(row);
    struct stored_queue *stored =
        cursor_restore(store, queue_create(vhost, &definition, NULL), row);
    if (row_boolean(row)) /* the watcher has it counted if its sequence has moved */
        range_set_remove(&stored->unseen_ids, 0, row_integer(row) + 1);
    else
        reader_count(stored);
    return true;
}

static bool load_binding(struct postgres_store *store, struct row *row)
{
    struct vhost *vhost = row_vhost(store, row);
    struct exchange *source = vhost_find_exchange(vhost, row_bytes(row));
    bool to_exchange = row_boolean(row);
    struct target *target = vhost_find_target(vhost, to_exchange, row_bytes(row));
    struct bytes key = row_bytes(row);
    struct bytes arguments = row_bytes(row);
    if (source && target && !binding_find(source, target, key, arguments))
        binding_create(source, target, key, arguments);
    return true;
}

static const struct {
    const char *statement;
    bool (*load_row)(struct postgres_store *store, struct row *row);
} steps[] = {
    {"start", load_start},
    {"load_configuration", load_configuration},
    {"load_exchanges", load_exchange},
    {"load_queues", load_queue},
    {"load_bindings", load_binding},
};

bool load(PGconn *connection, struct postgres_store *store, struct problem *problem)
{
    bool is_loaded = true;
    for (size_t step = 0; is_loaded && step < COUNT_OF(steps); step++) {
        PGresult *result = startup_query(connection, steps[step].statement, NULL, problem);
        is_loaded = result != NULL;
        for (int i = 0; is_loaded && i < PQntuples(result); i++) {
            struct row row = row_of(result, i);
            is_loaded = steps[step].load_row(store, &row) ||
                        problem_set(problem,
                                    "schema pgque_amqp holds a row that this server does not "
                                    "understand (%s); upgrade pgque-amqp",
                                    steps[step].statement);
        }
        PQclear(result);
    }
    return is_loaded;
}
