#include "store/pgque/sequence.h"

#include "base/memory.h"

/* Whoever drew an id has a transaction id this much later. */
enum { TXID_DELAY_MS = 1000 };

enum { UNREADABLE_MS = 500 };

struct sequence {
    struct stored_queue *stored;
    struct sequences *sequences;
    struct list in_group; /* `unsettled`, or one of `by_signal` */
    struct list in_by_last_read;
    uint64_t read_epoch; /* the snapshot's */
    int signal;
    int64_t oid;
    int64_t last_id;
    struct range_set unseen_ids;
    int64_t least_expected; /* of the read under way: the highest id seen before it */
    int64_t missing_id;     /* unseen ids up to this were drawn by `missing_since` */
    int64_t missing_since;
    int64_t watched_txid;     /* a transaction before this may still bring events */
    int64_t unreadable_until; /* 0 if the last read succeeded */
};

void sequences_init(struct sequences *sequences)
{
    list_init(&sequences->unsettled);
    for (size_t i = 0; i < SEND_SIGNALS; i++)
        list_init(&sequences->by_signal[i]);
    list_init(&sequences->by_last_read);
}

void sequences_visit_unsettled(struct sequences *sequences, sequence_visit_fn *visit, void *context)
{
    list_for_each (sequence, &sequences->unsettled, struct sequence, in_group)
        visit(sequence->stored, context);
}

void sequences_visit_signal(struct sequences *sequences, size_t signal, sequence_visit_fn *visit,
                            void *context)
{
    list_for_each (sequence, &sequences->by_signal[signal], struct sequence, in_group)
        visit(sequence->stored, context);
}

void sequences_visit_stale(struct sequences *sequences, size_t most, sequence_visit_fn *visit,
                           void *context)
{
    list_for_each (sequence, &sequences->by_last_read, struct sequence, in_by_last_read) {
        if (most-- == 0 || sequence->read_epoch == sequence->stored->context->snapshot.epoch)
            return;
        visit(sequence->stored, context);
    }
}

void sequence_create(struct sequences *sequences, struct stored_queue *stored)
{
    stored->sequence = allocate(sizeof *stored->sequence);
    *stored->sequence = (struct sequence){.stored = stored, .sequences = sequences};
    list_init(&stored->sequence->in_group);
    list_init(&stored->sequence->in_by_last_read);
    sequence_forget(stored);
}

void sequence_close(struct stored_queue *stored)
{
    list_remove(&stored->sequence->in_group);
    list_remove(&stored->sequence->in_by_last_read);
}

static void set_settled(struct sequence *sequence, bool is_settled)
{
    struct sequences *all = sequence->sequences;
    if (sequence->stored->is_closed)
        return;
    list_move_to_end(is_settled ? &all->by_signal[sequence->signal] : &all->unsettled,
                     &sequence->in_group);
    list_remove(&sequence->in_by_last_read);
    if (is_settled)
        list_append(&all->by_last_read, &sequence->in_by_last_read);
}

void sequence_free(struct stored_queue *stored)
{
    range_set_free(&stored->sequence->unseen_ids);
    free(stored->sequence);
}

void sequence_note_seen(struct stored_queue *stored, int64_t start, int64_t end)
{
    range_set_remove(&stored->sequence->unseen_ids, start, end);
}

void sequence_note_all_seen(struct stored_queue *stored, struct integers ids)
{
    for (size_t first = 0, end; first < ids.count; first = end) {
        int64_t start = integer_at(ids, first);
        for (end = first + 1;
             end < ids.count && integer_at(ids, end) == start + (int64_t)(end - first);)
            end++;
        sequence_note_seen(stored, start, start + (int64_t)(end - first));
    }
}

void sequence_forget(struct stored_queue *stored)
{
    range_set_add(&stored->sequence->unseen_ids, 1, RANGE_OPEN);
    stored->sequence->missing_since = 0;
    sequence_forget_oid(stored);
}

void sequence_begin_read(struct stored_queue *stored)
{
    const struct range_set *unseen = &stored->sequence->unseen_ids;
    stored->sequence->read_epoch = stored->context->snapshot.epoch;
    list_remove(&stored->sequence->in_by_last_read);
    stored->sequence->least_expected =
        unseen->count ? unseen->ranges[unseen->count - 1].start - 1 : RANGE_OPEN;
}

int64_t sequence_oid(const struct stored_queue *stored)
{
    return stored->sequence->oid;
}

void sequence_forget_oid(struct stored_queue *stored)
{
    stored->sequence->oid = 0;
    stored->sequence->signal = SIGNAL_UNKNOWN;
    set_settled(stored->sequence, false);
}

void sequence_note_signal(struct stored_queue *stored, int signal)
{
    if (signal != SIGNAL_UNKNOWN)
        stored->sequence->signal = signal < SEND_SIGNALS ? signal : SIGNAL_IMPOSSIBLE;
}

bool sequence_lacks_signal(const struct stored_queue *stored)
{
    return stored->sequence->signal == SIGNAL_LACKING;
}

static bool has_unseen_ids(const struct sequence *sequence)
{
    return range_set_least(&sequence->unseen_ids) <= sequence->last_id;
}

/* Ids that stay unseen were rolled back, or belong to a transaction that is still open. After a
 * while we stop looking for the ids, and watch the transactions that were open by then. */
void sequence_note_value(struct stored_queue *stored, int64_t oid, int64_t last_id,
                         int64_t asked_at)
{
    struct sequence *sequence = stored->sequence;
    if (last_id < sequence->least_expected)
        sequence_forget(stored);
    sequence->oid = sequence->signal == SIGNAL_UNKNOWN ? 0 : oid;
    sequence->unreadable_until = 0;
    sequence->last_id = last_id;
    if (sequence->missing_since && asked_at - sequence->missing_since >= TXID_DELAY_MS) {
        sequence_note_seen(stored, 0, sequence->missing_id + 1);
        sequence->watched_txid = stored->context->snapshot.next_txid;
        sequence->missing_since = 0;
    }
    if (!has_unseen_ids(sequence)) {
        sequence->missing_since = 0;
    } else if (!sequence->missing_since) {
        sequence->missing_since = context_now(stored->context);
        sequence->missing_id = last_id;
    }
}

void sequence_review(struct stored_queue *stored, const struct range_set *unsearched)
{
    struct sequence *sequence = stored->sequence;
    set_settled(sequence, sequence->signal >= 0 && !has_unseen_ids(sequence) &&
                              range_set_least(unsearched) >= sequence->watched_txid);
}

bool sequence_note_unreadable(struct stored_queue *stored)
{
    bool is_news = !stored->sequence->unreadable_until;
    stored->sequence->unreadable_until = context_now(stored->context) + UNREADABLE_MS;
    sequence_forget_oid(stored);
    return is_news;
}

bool sequence_is_unreadable(const struct stored_queue *stored)
{
    return context_now(stored->context) < stored->sequence->unreadable_until;
}

bool sequence_is_unused(const struct stored_queue *stored)
{
    return stored->sequence->last_id == 0 && range_set_least(&stored->sequence->unseen_ids) == 1;
}

bool sequence_may_have_news(const struct stored_queue *stored, const struct range_set *unsearched)
{
    return has_unseen_ids(stored->sequence) ||
           range_set_least_shared(unsearched, &stored->context->snapshot.finished) <
               stored->sequence->watched_txid;
}

int64_t sequence_seen_id(const struct stored_queue *stored, const struct range_set *unsearched)
{
    const struct sequence *sequence = stored->sequence;
    return range_set_least(unsearched) >= sequence->watched_txid
               ? range_set_least(&sequence->unseen_ids) - 1
               : 0;
}
