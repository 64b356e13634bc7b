#include "store/pg/send_buffer.h"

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

static void add_waiting(struct send_buffer *buffer, const char *statement,
                        const struct parameters *parameters)
{
    struct bytes name = bytes_at(statement, strlen(statement) + 1);
    struct waiting *waiting = RING_PUSH(&buffer->waiting, struct waiting);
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

static bool flush_libpq(struct send_buffer *buffer, PGconn *connection)
{
    int unsent = PQflush(connection);
    buffer->unflushed = 0;
    buffer->is_full = unsent > 0;
    return unsent >= 0;
}

static bool pass_on(struct send_buffer *buffer, PGconn *connection, const char *statement,
                    const struct parameters *parameters)
{
    buffer->unflushed += size_of(parameters);
    return PQsendQueryPrepared(connection, statement, parameters->count, parameters->values,
                               parameters->lengths, binary_formats, BINARY) &&
           (buffer->unflushed < FLUSHED_BYTES || flush_libpq(buffer, connection));
}

static bool pass_on_first(struct send_buffer *buffer, PGconn *connection)
{
    struct waiting *first = RING_AT(&buffer->waiting, 0, struct waiting);
    buffer->waiting_syncs -= !first->statement;
    bool is_sent = first->statement
                       ? pass_on(buffer, connection, first->statement, &first->parameters)
                       : PQpipelineSync(connection);
    free(first->statement);
    RING_POP(&buffer->waiting, struct waiting);
    return is_sent;
}

bool send_buffer_add(struct send_buffer *buffer, PGconn *connection, const char *statement,
                     const struct parameters *parameters)
{
    if (buffer->is_full && size_of(parameters) <= LONGEST_WAITING) {
        add_waiting(buffer, statement, parameters);
        return true;
    }
    while (buffer->waiting.count)
        if (!pass_on_first(buffer, connection))
            return false;
    return pass_on(buffer, connection, statement, parameters);
}

bool send_buffer_sync(struct send_buffer *buffer, PGconn *connection)
{
    if (!buffer->waiting.count)
        return PQpipelineSync(connection);
    *RING_PUSH(&buffer->waiting, struct waiting) = (struct waiting){0};
    buffer->waiting_syncs++;
    return true;
}

bool send_buffer_flush(struct send_buffer *buffer, PGconn *connection)
{
    if (!flush_libpq(buffer, connection))
        return false;
    while (buffer->waiting.count && !buffer->is_full)
        if (!pass_on_first(buffer, connection) ||
            (!buffer->waiting.count && !flush_libpq(buffer, connection)))
            return false;
    return true;
}

void send_buffer_clear(struct send_buffer *buffer)
{
    for (size_t i = 0; i < buffer->waiting.count; i++)
        free(RING_AT(&buffer->waiting, i, struct waiting)->statement);
    ring_free(&buffer->waiting);
    *buffer = (struct send_buffer){0};
}
