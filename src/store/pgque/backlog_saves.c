#include "store/pgque/backlog_saves.h"

#include "store/pgque/backlog_private.h"

static void move_part(struct backlog_part *from, struct backlog_part *to)
{
    range_set_add_all(&to->txids, &from->txids);
    tally_add_to(&to->tally, from->tally);
    backlog_part_clear(from);
}

void backlogs_note_save_sent(struct stored_queue *stored)
{
    struct backlog *backlog;
    for_each_backlog (backlog, level, stored)
        move_part(&backlog->unsent, &backlog->uncommitted);
}

void backlogs_note_save_committed(struct stored_queue *stored)
{
    struct backlog *backlog;
    for_each_backlog (backlog, level, stored)
        backlog_part_clear(&backlog->uncommitted);
}

void backlog_restore(struct stored_queue *stored, uint8_t level, struct tally tally, int64_t excess,
                     const struct range_set *unread, const struct range_set *slice,
                     int64_t after_id)
{
    struct backlog *backlog = backlog_find_or_add(stored, level);
    tally_add_to(&backlog->on_disk, tally);
    storage_add_to_backlog(stored->queue, level, tally);
    stored->backlogs->counted += tally.count;
    backlog->excess = excess;
    range_set_assign(&backlog->unread, unread);
    range_set_assign(&backlog->slice, slice);
    backlog->after_id = after_id;
}

/* A count does not tell its transactions apart. So all that a save has not made safe is taken off
 * the tally by backlog_correct, which adds back what lies before `start`. */
static void doubt_unsaved(struct backlog *backlog, int64_t start)
{
    move_part(&backlog->unsent, &backlog->uncommitted);
    backlog->excess += backlog->uncommitted.tally.count;
    if (backlog->uncommitted.tally.count > 0)
        move_part(&backlog->uncommitted, &backlog->doubtful);
    backlog_part_clear(&backlog->uncommitted);
    range_set_remove(&backlog->doubtful.txids, start, RANGE_OPEN);
}

void backlogs_reopen(struct stored_queue *stored, int64_t start)
{
    struct backlog *backlog;
    for_each_backlog (backlog, level, stored) {
        if (backlog->on_disk.count == 0)
            continue;
        doubt_unsaved(backlog, start);
        range_set_add(&backlog->unread, start, RANGE_OPEN);
        range_set_remove(&backlog->slice, start, RANGE_OPEN);
        ring_free(&backlog->pages);
    }
    backlogs_drop_locations(stored);
    stored->backlogs->generation++;
    range_set_add(&stored->backlogs->uncounted, start, RANGE_OPEN);
}

void backlog_correct(struct stored_queue *stored, uint8_t level, struct tally found)
{
    struct backlog *backlog = backlog_find_or_add(stored, level);
    struct tally doubted = backlog->doubtful.tally;
    struct tally change = {found.count - doubted.count, found.bytes - doubted.bytes};
    tally_add_to(&backlog->on_disk, change);
    backlog->excess -= doubted.count;
    backlog_part_clear(&backlog->doubtful);
    storage_add_to_backlog(stored->queue, level, change);
    storage_mark_unsaved(stored->queue);
    if (backlog->on_disk.count <= 0)
        backlog_exhaust(stored, level);
}
