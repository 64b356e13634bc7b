#include "store/writer/recount.h"

#include "store/pgque/backlog_saves.h"
#include "store/pgque/new_events.h"
#include "store/reader/reader.h"

uint64_t recount_all(struct store_context *context, struct watcher *watcher)
{
    context_next_generation(context);
    watcher_start_over(watcher);
    map_for_each (stored, &context->queues, struct stored_queue)
        reader_count(stored);
    return context->snapshot.epoch;
}

uint64_t recount_after_loss(struct store_context *context, struct watcher *watcher,
                            int64_t txid_now)
{
    int64_t last_txid = context->snapshot.last_commit;
    assert(txid_now > last_txid);
    uint64_t epoch = recount_all(context, watcher);
    map_for_each (stored, &context->queues, struct stored_queue) {
        if (!stored_queue_is_live(stored))
            continue;
        if (mode_is_own(stored)) {
            backlogs_reopen(stored, last_txid + 1);
            backlogs_add_suspect(stored, RANGE_SET_OF(last_txid + 1, txid_now));
        }
        note_new_events(stored);
        reader_load(stored);
        storage_mark_unsaved(stored->queue);
    }
    return epoch;
}

bool recount_is_done(const struct transaction *transaction, uint64_t epoch)
{
    for (size_t i = 0; i < transaction->batch_count; i++) {
        const struct stored_queue *stored = transaction->batches[i]->stored;
        if (stored_queue_is_live(stored) && reader_counted_epoch(stored) < epoch)
            return false;
    }
    return true;
}
