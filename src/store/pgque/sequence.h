/* What is known of a queue's sequence of event ids. An id that it gave out, and that we have not
 * seen on an event, is the sign that SQL has sent something. */
#pragma once

#include "base/list.h"
#include "store/pgque/stored_queue.h"

/* A queue's send signal (reader/send_signals.h) is a number below SEND_SIGNALS, or one of these. */
enum { SEND_SIGNALS = 16, SIGNAL_IMPOSSIBLE = -1, SIGNAL_LACKING = -2, SIGNAL_UNKNOWN = -3 };

/* One for each store. A queue is settled if it has a signal, and awaits no open transaction: then
 * nothing can be sent to it without a change of that signal. */
struct sequences {
    struct list unsettled;
    struct list by_signal[SEND_SIGNALS]; /* the settled ones, as is the next */
    struct list by_last_read;
};

typedef void sequence_visit_fn(struct stored_queue *stored, void *context);

void sequences_init(struct sequences *sequences);

static inline bool sequences_have_settled(const struct sequences *sequences)
{
    return !list_is_empty(&sequences->by_last_read);
}

static inline bool sequences_are_all_settled(const struct sequences *sequences)
{
    return sequences_have_settled(sequences) && list_is_empty(&sequences->unsettled);
}

/* `visit` may call sequence_begin_read. */
void sequences_visit_unsettled(struct sequences *sequences, sequence_visit_fn *visit,
                               void *context);
void sequences_visit_signal(struct sequences *sequences, size_t signal, sequence_visit_fn *visit,
                            void *context);

/* The settled ones that were not read since others last committed, the longest ago first. */
void sequences_visit_stale(struct sequences *sequences, size_t most, sequence_visit_fn *visit,
                           void *context);

void sequence_create(struct sequences *sequences, struct stored_queue *stored);
void sequence_close(struct stored_queue *stored);
void sequence_free(struct stored_queue *stored);

/* The ids from `start` to before `end` were seen on events, or will be on none. */
void sequence_note_seen(struct stored_queue *stored, int64_t start, int64_t end);
void sequence_note_all_seen(struct stored_queue *stored, struct integers ids);

/* The sequence may be a new one, or may have been put back: no id counts as seen. */
void sequence_forget(struct stored_queue *stored);

/* 0 until it is looked up, which the signal is with it. */
int64_t sequence_oid(const struct stored_queue *stored);
void sequence_forget_oid(struct stored_queue *stored);

/* Before sequence_note_value. SIGNAL_UNKNOWN changes nothing. */
void sequence_note_signal(struct stored_queue *stored, int signal);

/* Whether it has none, and could be given one. */
bool sequence_lacks_signal(const struct stored_queue *stored);

/* A read is sent. If it finds less than an id that was seen by now, the sequence was set back. */
void sequence_begin_read(struct stored_queue *stored);

/* The sequence stood at `last_id` after a snapshot that was asked for at `asked_at`. */
void sequence_note_value(struct stored_queue *stored, int64_t oid, int64_t last_id,
                         int64_t asked_at);

/* After that, settles the queue if it can be. */
void sequence_review(struct stored_queue *stored, const struct range_set *unsearched);

/* It is locked or gone, and so is not to be read for a while. Returns whether that is news. */
bool sequence_note_unreadable(struct stored_queue *stored);
bool sequence_is_unreadable(const struct stored_queue *stored);

/* Whether it has never given out an id. */
bool sequence_is_unused(const struct stored_queue *stored);

/* Whether a count might find events in the finished transactions among `unsearched`. */
bool sequence_may_have_news(const struct stored_queue *stored, const struct range_set *unsearched);

/* No event up to this id lies in `unsearched`, or 0 if that is not known. */
int64_t sequence_seen_id(const struct stored_queue *stored, const struct range_set *unsearched);
