/* A message as a row of a PgQue event table. docs/storage.md gives the format. */
#pragma once

#include "broker/storage.h"
#include "store/pgque/stored_queue.h"

/* Adds type, body, envelope, priority, size and mark, which may be NULL. Borrows from both. */
void parameter_event(struct parameters *parameters, const struct message *message,
                     const char *mark);

/* The same with the body as it is. Returns whether PostgreSQL must put that into base64. */
bool parameter_unencoded_event(struct parameters *parameters, const struct message *message,
                               const char *mark);

/* The same as six arrays. The mark is the first event's. */
void parameter_events(struct parameters *parameters, struct message *const *messages, size_t count,
                      const char *mark);

/* From those columns. An event without a valid envelope came from SQL, and seems to have been
 * published to `queue_name` through the default exchange. */
struct message *event_decode(struct meter *meter, struct bytes type, struct bytes body,
                             struct bytes envelope, struct bytes queue_name);

/* Reads txid, id, time, type, body, envelope and retries. */
struct stored_message event_read(struct row row, struct meter *meter,
                                 const struct database_clock *clock, struct bytes queue_name);

/* The same for an event of that queue, with the TTL that the queue had at the event's time. */
struct stored_message event_read_in(const struct stored_queue *stored, struct row row);

/* The bytes of text in such a row. */
size_t event_size(struct row row);

/* NULL unless `packed` is a valid envelope. */
struct message *message_from_stored(struct meter *meter, struct bytes packed, struct bytes body);
