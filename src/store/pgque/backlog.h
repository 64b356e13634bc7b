/* Which of a queue's events have been counted into its backlogs, one for each level, and which of
 * those have been read. No SQL here: the reader and the writer bring the results. */
#pragma once

#include "base/ring.h"
#include "store/pgque/locations.h"
#include "store/pgque/stored_queue.h"

/* A sender may choose an event's id, also one below 1. */
#define BEFORE_ALL_IDS INT64_MIN

/* A run of events that can be read without searching. */
struct page {
    int64_t last_id;
    int64_t events;
    int64_t bytes;
    int64_t table; /* 0 if they lie in several */
    int64_t first_block;
    int64_t last_block;
};

/* The part of a backlog on disk that lies in some transactions. */
struct backlog_part {
    struct range_set txids;
    struct tally tally;
};

/* One level's backlog is `on_disk`, followed by `cached`. Only backlog*.c change it. */
struct backlog {
    struct tally on_disk;

    /* These mean something only while on_disk is not empty. */
    struct range_set unread; /* transactions of which it has read nothing */
    struct range_set slice;  /* those that it is reading, in order of event id */
    int64_t after_id;
    int64_t after_tick;
    struct ring pages; /* what is left of the slice, or its first part */
    bool pages_end_slice;
    struct locations located;   /* its plan takes the place of `pages` */
    bool has_no_room_to_locate; /* this slice */
    int64_t counted_before;     /* see backlog_events_to_search */
    int64_t read_count;         /* since backlogs_take_read_count */

    /* What was counted since the last save was sent, and what else since one last committed. A lost
     * connection may have these counted twice, so it moves them to `doubtful`, to be checked. */
    struct backlog_part unsent;
    struct backlog_part uncommitted;
    struct backlog_part doubtful;
    int64_t excess; /* on_disk.count is too high by this at most. It outlasts a restart */

    struct tally leaving; /* the part of on_disk that a transaction under way removes */

    /* Our latest commits, still in memory: struct stored_message, in whole transactions. Reading
     * can so catch up with a publisher that never pauses. */
    struct ring cached;
    struct tally cached_tally;
};

void backlogs_create(struct stored_queue *stored);
void backlogs_free(struct stored_queue *stored);

/* NULL for a level that has had none. */
const struct backlog *backlog_at(const struct stored_queue *stored, unsigned level);

/* A read that began in another generation is void. */
uint64_t backlogs_generation(const struct stored_queue *stored);

/* Counting. */

/* The transactions whose events are AMQP's, and have not been looked at. */
const struct range_set *backlogs_uncounted(const struct stored_queue *stored);

/* Whether any of those is known to have finished. */
bool backlogs_have_countable(const struct stored_queue *stored);

/* Counts events that lie in uncounted transactions. What the level has cached is evicted, or else
 * they would overtake it. */
void backlog_count(struct stored_queue *stored, uint8_t level, struct tally found);
void backlogs_note_counted(struct stored_queue *stored, const struct range_set *txids);

/* Adds to the uncounted transactions. None of their events may have been counted before. */
void backlogs_admit(struct stored_queue *stored, const struct range_set *txids);

/* Drops the uncounted transactions that are not in `kept`, which has all that was counted. */
void backlogs_limit(struct stored_queue *stored, const struct range_set *kept);

/* The transactions whose events may have been delivered before a crash. */
const struct range_set *backlogs_suspect(const struct stored_queue *stored);
void backlogs_add_suspect(struct stored_queue *stored, const struct range_set *txids);
void backlogs_trim_suspect(struct stored_queue *stored, int64_t before_txid);

/* Messages that need no read. */

/* Adds a message that we have just committed, and takes over its reference. Its whole transaction
 * must follow, and then be noted as counted. */
void backlog_cache(struct stored_queue *stored, struct stored_message message);

/* Gives cached messages to the queue as far as it has room, and evicts those that are not worth
 * keeping. */
void backlogs_load_cached(struct stored_queue *stored);

/* How many bytes of new events may pass the backlogs by: none unless all are empty. */
size_t backlogs_room(const struct stored_queue *stored);

/* Gives the queue an event that was not counted, under the same rule as backlog_cache. */
void backlogs_bypass(struct stored_queue *stored, struct stored_message message);

/* Reading. */

/* The transactions that the backlog's next slice may be cut from. */
void backlog_readable(const struct stored_queue *stored, const struct backlog *backlog,
                      struct range_set *readable);

/* Begins a slice, or goes on with the present one. Takes over `pages`. */
void backlog_set_plan(struct stored_queue *stored, uint8_t level, const struct range_set *slice,
                      int64_t after_tick, struct ring pages, bool pages_end_slice);
void backlog_drop_plan(struct stored_queue *stored, uint8_t level);
void backlogs_drop_locations(struct stored_queue *stored);

/* These give the queue the slice's next event, whole or paged out. Call backlog_end_pages after the
 * last of a page. */
void backlog_load(struct stored_queue *stored, uint8_t level, struct stored_message message);
void backlog_load_key(struct stored_queue *stored, struct saved_entry entry);
void backlog_end_pages(struct stored_queue *stored, uint8_t level, size_t pages);

/* Notes that there is nothing more on disk. What the count still has is reported as lost. */
void backlog_exhaust(struct stored_queue *stored, uint8_t level);

/* After a purge, which has reset the queue's own counts, or when the queue closes. */
void backlogs_forget(struct stored_queue *stored);

/* What is left. */

/* The transactions that a restart would have to read for this backlog, besides its slice. */
void backlog_unread(const struct stored_queue *stored, const struct backlog *backlog,
                    struct range_set *unread);

/* The first transaction with events that are counted and not loaded, or RANGE_OPEN. */
int64_t backlogs_oldest_txid(const struct stored_queue *stored);
