/* When a level's events are located, and which locations are kept when memory is short. */
#pragma once

#include "store/pgque/backlog.h"

/* Whether the level is to be planned from locations, as it shares its transactions with others. */
bool backlog_should_be_located(const struct stored_queue *stored, uint8_t level);

/* About how many events of all levels lie among those of this one that are not located. */
int64_t backlog_events_to_search(const struct stored_queue *stored, const struct backlog *backlog);
bool backlog_lacks_locations(const struct stored_queue *stored, uint8_t level,
                             const struct range_set *txids);

/* How many locations one search may bring. */
int64_t backlogs_room_to_locate(const struct stored_queue *stored);

/* `found` has all the level's events in `txids`. Call backlogs_limit_locations after the last. */
void backlog_add_locations(struct stored_queue *stored, uint8_t level,
                           const struct range_set *txids, struct bytes found);

/* Drops what memory does not allow, and last of all that of the level which is being read. */
void backlogs_limit_locations(struct stored_queue *stored, uint8_t level);

/* The rest of the slice is then planned as pages. */
void backlog_note_no_room_to_locate(struct stored_queue *stored, uint8_t level);

/* For a slice whose transactions are all located. */
void backlog_plan_located(struct stored_queue *stored, uint8_t level);

size_t backlogs_located_bytes(const struct stored_queue *stored);
