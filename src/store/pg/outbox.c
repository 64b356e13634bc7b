#include "store/pg/outbox.h"

#include "base/memory.h"

enum { FLUSHED_BYTES = 64 << 10, BINARY = 1 };

/* A statement that waits would be copied once more, which for a longer one costs too much memory.
 */
enum { LONGEST_WAITING = 4 << 20 };

struct waiting {
    char *statement; /* NULL for a sync. Its block also holds the values */
    struct parameters parameters;
};

static size_t size_of(const struct parameters *parameters)
{
    size_t size = 0;
    for (int i = 0; i < parameters->count; i++)
        size += (size_t)parameters->lengths[i];
    return size;
}

static void add_waiting(struct outbox *outbox, const char *statement,
                        const struct parameters *parameters)
{
    struct bytes name = bytes_at(statement, strlen(statement) + 1);
    struct waiting *waiting = RING_PUSH(&outbox->waiting, struct waiting);
    *waiting = (struct waiting){allocate(name.size + size_of(parameters)),
                                .parameters.count = parameters->count};
    uint8_t *at = bytes_put((uint8_t *)waiting->statement, name);
    for (int i = 0; i < parameters->count; i++) {
        if (!parameters->values[i])
            continue;
        waiting->parameters.values[i] = (const char *)at;
        waiting->parameters.lengths[i] = parameters->lengths[i];
        at = bytes_put(at, bytes_at(parameters->values[i], (size_t)parameters->lengths[i]));
    }
}

static bool flush_libpq(struct outbox *outbox, PGconn *connection)
{
    int unsent = PQflush(connection);
    outbox->unflushed = 0;
    outbox->is_full = unsent > 0;
    return unsent >= 0;
}

static bool pass_on(struct outbox *outbox, PGconn *connection, const char *statement,
                    const struct parameters *parameters)
{
    outbox->unflushed += size_of(parameters);
    return PQsendQueryPrepared(connection, statement, parameters->count, parameters->values,
                               parameters->lengths, binary_formats, BINARY) &&
           (outbox->unflushed < FLUSHED_BYTES || flush_libpq(outbox, connection));
}

static bool pass_on_first(struct outbox *outbox, PGconn *connection)
{
    struct waiting *first = RING_AT(&outbox->waiting, 0, struct waiting);
    outbox->waiting_syncs -= !first->statement;
    bool is_sent = first->statement
                       ? pass_on(outbox, connection, first->statement, &first->parameters)
                       : PQpipelineSync(connection);
    free(first->statement);
    RING_POP(&outbox->waiting, struct waiting);
    return is_sent;
}

bool outbox_send(struct outbox *outbox, PGconn *connection, const char *statement,
                 const struct parameters *parameters)
{
    if (outbox->is_full && size_of(parameters) <= LONGEST_WAITING) {
        add_waiting(outbox, statement, parameters);
        return true;
    }
    while (outbox->waiting.count)
        if (!pass_on_first(outbox, connection))
            return false;
    return pass_on(outbox, connection, statement, parameters);
}

bool outbox_sync(struct outbox *outbox, PGconn *connection)
{
    if (!outbox->waiting.count)
        return PQpipelineSync(connection);
    *RING_PUSH(&outbox->waiting, struct waiting) = (struct waiting){0};
    outbox->waiting_syncs++;
    return true;
}

bool outbox_flush(struct outbox *outbox, PGconn *connection)
{
    if (!flush_libpq(outbox, connection))
        return false;
    while (outbox->waiting.count && !outbox->is_full)
        if (!pass_on_first(outbox, connection) ||
            (!outbox->waiting.count && !flush_libpq(outbox, connection)))
            return false;
    return true;
}

void outbox_clear(struct outbox *outbox)
{
    for (size_t i = 0; i < outbox->waiting.count; i++)
        free(RING_AT(&outbox->waiting, i, struct waiting)->statement);
    ring_free(&outbox->waiting);
    *outbox = (struct outbox){0};
}
