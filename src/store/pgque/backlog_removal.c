#include "store/pgque/backlog_removal.h"

#include "store/pgque/backlog_private.h"

void backlogs_begin_removal(struct stored_queue *stored)
{
    struct backlog *backlog;
    for_each_backlog (backlog, level, stored)
        backlog_evict(stored, backlog, RANGE_OPEN);
    stored->backlogs->generation++;
    stored->backlogs->is_in_removal = true;
}

bool backlogs_are_in_removal(const struct stored_queue *stored)
{
    return stored->backlogs->is_in_removal;
}

void backlogs_safely_counted(const struct stored_queue *stored, struct range_set *txids)
{
    range_set_assign(txids, RANGE_SET_OF(0, stored->context->snapshot.last_commit + 1));
    range_set_remove_all(txids, &stored->backlogs->uncounted);
    const struct backlog *backlog;
    for_each_backlog (backlog, level, stored) {
        range_set_remove_all(txids, &backlog->unsent.txids);
        range_set_remove_all(txids, &backlog->uncommitted.txids);
        range_set_remove_all(txids, &backlog->doubtful.txids);
    }
}

void backlog_note_leaving(struct stored_queue *stored, uint8_t level, int64_t size)
{
    tally_add_to(&backlog_find_or_add(stored, level)->leaving, (struct tally){1, size});
    stored->backlogs->leaving++;
}

void backlogs_note_loaded_leaving(struct stored_queue *stored)
{
    stored->backlogs->leaving++;
}

int64_t backlogs_leaving(const struct stored_queue *stored)
{
    return stored->backlogs->leaving;
}

static void take_off(struct stored_queue *stored, struct backlog *backlog, uint8_t level)
{
    struct tally change = {-backlog->leaving.count, -backlog->leaving.bytes};
    tally_add_to(&backlog->on_disk, change);
    storage_add_to_backlog(stored->queue, level, change);
    ring_free(&backlog->pages);
    backlog_drop_locations(stored, backlog);
    if (backlog->on_disk.count <= 0)
        backlog_exhaust(stored, level);
}

void backlogs_end_removal(struct stored_queue *stored, bool has_committed)
{
    struct backlog *backlog;
    for_each_backlog (backlog, level, stored) {
        if (has_committed && backlog->leaving.count && stored_queue_is_live(stored))
            take_off(stored, backlog, (uint8_t)level);
        backlog->leaving = (struct tally){0};
    }
    stored->backlogs->is_in_removal = false;
    stored->backlogs->leaving = 0;
}
