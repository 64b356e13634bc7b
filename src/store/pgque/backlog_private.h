/* What backlog.c shares with the files backlog_*.c, and with no others. */
#pragma once

#include "store/pgque/stored_queue.h"

struct backlog;
struct backlog_part;

struct backlogs {
    struct range_set uncounted;
    struct range_set suspect;
    uint64_t generation;
    int64_t found;   /* events, in transactions that are about to be noted as counted */
    int64_t counted; /* all the events that it has had */
    int64_t keys_before_txid;
    int64_t keys_wanted;
    bool is_in_removal;
    int64_t leaving;
    struct backlog *levels[];
};

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define for_each_backlog(backlog, level, stored)                                                   \
    for (unsigned level = 0; (level) <= (stored)->options.max_priority; (level)++)                 \
        if (((backlog) = (stored)->backlogs->levels[level]))
/* NOLINTEND(bugprone-macro-parentheses) */

struct backlog *backlog_find_or_add(struct stored_queue *stored, uint8_t level);

/* Has the first cached messages, up to that transaction, read from disk instead. */
void backlog_evict(const struct stored_queue *stored, struct backlog *backlog, int64_t before_txid);

void backlog_drop_locations(const struct stored_queue *stored, struct backlog *backlog);

/* As backlogs_oldest_txid, for one level. */
int64_t backlog_oldest_txid(const struct stored_queue *stored, const struct backlog *backlog);

void backlog_part_clear(struct backlog_part *part);
