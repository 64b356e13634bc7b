/* Reads a stored queue's messages for an action, a page at a time, and records those that leave.
 * Meanwhile the queue loads nothing, so each message stays where the first statement found it. */
#pragma once

#include "store/pgque/stored_queue.h"

struct action_source;

struct action_source *action_source_create(struct stored_queue *stored, struct action *action,
                                           struct action_options options);

/* After a commit, what has left is taken off the backlogs. */
void action_source_destroy(struct action_source *source, bool has_committed);

/* Each of these two returns how many statements it has sent. */

/* Records what has left since the last call. */
size_t action_source_send_removals(struct action_source *source, struct pg_connection *connection);

/* Asks for the next page with its last statement. It sends none after the last page. */
size_t action_source_send_read(struct action_source *source, struct pg_connection *connection);

/* Offers the page's messages to the action. */
void action_source_take_page(struct action_source *source, const PGresult *result);
