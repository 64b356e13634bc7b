#include "store/pgque/backlog_keys.h"

#include "store/pgque/backlog_private.h"

struct tally backlogs_reaching_before(const struct stored_queue *stored, int64_t txid)
{
    struct tally sum = {0};
    const struct backlog *backlog;
    for_each_backlog (backlog, level, stored)
        if (backlog_oldest_txid(stored, backlog) < txid) {
            tally_add_to(&sum, backlog->on_disk);
            tally_add_to(&sum, backlog->cached_tally);
        }
    return sum;
}

int64_t backlogs_take_read_count(struct stored_queue *stored, int64_t before_txid)
{
    int64_t count = 0;
    struct backlog *backlog;
    for_each_backlog (backlog, level, stored) {
        count += backlog_oldest_txid(stored, backlog) < before_txid ? backlog->read_count : 0;
        backlog->read_count = 0;
    }
    return count;
}

bool backlogs_have_room_for_keys(const struct stored_queue *stored, int64_t count)
{
    const struct meter *meter = stored->context->meter;
    return meter->used + tally_weight((struct tally){count, 0}) <= meter->limit / 2;
}

void backlogs_ask_for_keys(struct stored_queue *stored, int64_t before_txid, int64_t most)
{
    stored->backlogs->keys_before_txid = before_txid;
    stored->backlogs->keys_wanted = most;
    struct backlog *backlog;
    for_each_backlog (backlog, level, stored)
        backlog_evict(stored, backlog, before_txid);
}

int backlogs_level_for_keys(struct stored_queue *stored)
{
    if (stored->backlogs->keys_wanted <= 0 || !backlogs_have_room_for_keys(stored, 0))
        return -1;
    const struct backlog *backlog;
    for_each_backlog (backlog, level, stored)
        if (backlog->on_disk.count &&
            backlog_oldest_txid(stored, backlog) < stored->backlogs->keys_before_txid)
            return (int)level;
    stored->backlogs->keys_wanted = 0;
    return -1;
}
