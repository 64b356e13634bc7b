#include "store/writer/delay_changes.h"

#include "base/memory.h"
#include "store/reader/due_rows.h"

static size_t send_delays(const struct change *change, int64_t node,
                          struct pg_connection *connection)
{
    struct array dues = {0};
    struct array ids = {0};
    struct array columns[4] = {0};
    for (; change; change = change->next) {
        if (change->kind != CHANGE_DELAY ||
            (change->checks && !key_check_passes(change->checks->conditions[0])))
            continue;
        array_add_integer(&dues, change->stored_due);
        array_add_integer(&ids, (int64_t)delayed_row_id(node, change->ticket));
        array_add_text(&columns[0], change->values[0]);
        array_add_text(&columns[1], change->values[1]);
        array_add_text(&columns[2], message_packed_envelope(change->message));
        array_add_text(&columns[3], message_body(change->message));
    }
    if (ids.count == 0)
        return 0;
    struct parameters parameters = {0};
    parameter_integers(&parameters, &dues);
    parameter_integers(&parameters, &ids);
    for (size_t i = 0; i < COUNT_OF(columns); i++)
        parameter_blobs(&parameters, &columns[i]);
    pg_send(connection, "delay", &parameters);
    return 1;
}

/* A receipt is the row's key: its due time, then its id. */
static size_t send_releases(const struct change *change, struct pg_connection *connection)
{
    struct array dues = {0};
    struct array ids = {0};
    struct array repeats = {0};
    for (; change; change = change->next) {
        if (change->kind != CHANGE_RELEASE)
            continue;
        array_add_integer(&dues, (int64_t)read_u64(change->values[0].data));
        array_add_integer(&ids, (int64_t)read_u64(change->values[0].data + sizeof(int64_t)));
        array_add_integer(&repeats, change->may_have_committed);
    }
    if (ids.count == 0)
        return 0;
    struct parameters parameters = {0};
    parameter_integers(&parameters, &dues);
    parameter_integers(&parameters, &ids);
    parameter_integers(&parameters, &repeats);
    pg_send(connection, "release", &parameters);
    return 1;
}

size_t delay_changes_send(const struct change *changes, int64_t node,
                          struct pg_connection *connection)
{
    size_t statements = send_delays(changes, node, connection);
    return statements + send_releases(changes, connection);
}
