/* Making entries of a backlog's old events, which can then be copied forward. */
#pragma once

#include "store/pgque/backlog.h"

/* The sum of the backlogs that have events from before that transaction. */
struct tally backlogs_reaching_before(const struct stored_queue *stored, int64_t txid);

/* How many events the queue has read from those backlogs since the last call. */
int64_t backlogs_take_read_count(struct stored_queue *stored, int64_t before_txid);

/* Whether memory allows that many more entries. */
bool backlogs_have_room_for_keys(const struct stored_queue *stored, int64_t count);

/* Asks that about `most` events of those backlogs be loaded, paged out, although the queue has no
 * room. It replaces the last such request. */
void backlogs_ask_for_keys(struct stored_queue *stored, int64_t before_txid, int64_t most);

/* A level that the request still concerns, or -1. It ends once there is none. */
int backlogs_level_for_keys(struct stored_queue *stored);
