/* A message as a row of a PgQue event table. docs/storage.md gives the format. */
#pragma once

#include "broker/paging.h"
#include "store/values.h"

/* The columns of several events, for one insert. All zero is none. */
struct event_columns {
    struct array types;
    struct array bodies;
    struct array envelopes;
    struct array priorities;
    struct array sizes;
};

void event_columns_add(struct event_columns *columns, const struct message *message);

/* Adds the five arrays, in the order above, and leaves `columns` empty. */
void parameter_event_columns(struct parameters *parameters, struct event_columns *columns);

/* Reads txid, id, time, type, body, envelope and retries. An event without a valid envelope came
 * from SQL, and seems to have been published to `queue_name` through the default exchange. */
struct stored_message event_read(struct row row, struct meter *meter, struct bytes queue_name);

/* The bytes of text in such a row. */
size_t event_size(struct row row);

/* NULL unless `packed` is a valid envelope. */
struct message *message_from_stored(struct meter *meter, struct bytes packed, struct bytes body);
