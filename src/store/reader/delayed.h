/* Brings the rows of pgque_amqp.delayed back to the broker when they are due.
 *
 * A held snapshot keeps deleted rows in the index, so a fetch starts where the last one ended. It
 * leaves out each exchange whose earlier messages wait, for room or for their commit. Such an
 * exchange catches up with fetches of its own, and holds back no other. */
#pragma once

#include "store/pgque/context.h"

struct delayed;

/* It fetches rows on `fetching`, and looks for SQL's on `polling`: one request at a time on each.
 */
struct delayed *delayed_create(struct store_context *context, struct pg_connection *fetching,
                               struct pg_connection *polling);

/* Only once the releases that it has submitted are complete. */
void delayed_destroy(struct delayed *delayed);

/* Ends a loop turn: fetches the rows that are due. */
void delayed_flush(struct delayed *delayed);
bool delayed_is_fetching(const struct delayed *delayed);

/* For each change that the writer completes. */
void delayed_note_complete(struct delayed *delayed, const struct change *change,
                           bool has_committed);

/* Looks for rows that SQL has added, given the next id of a hand-over, or -1 to look in any case.
 * Returns whether there may be new hand-overs. */
bool delayed_poll(struct delayed *delayed, int64_t next_hand_over);

/* There may be rows anywhere, as when a vhost has been loaded. */
void delayed_start_over(struct delayed *delayed);
