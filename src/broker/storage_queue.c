/* The part of storage.h that concerns one queue. */

#include "broker/queue/death.h"
#include "broker/queue/delayed_retry.h"
#include "broker/queue/paging.h"
#include "broker/queue/settled_keys.h"
#include "broker/transfer/claim.h"
#include "broker/transfer/flow.h"

struct queue_options storage_attach(struct queue *queue, struct stored_queue *stored)
{
    queue_retain(queue)->stored = stored;
    return queue_storage_options(queue);
}

void storage_detach(struct queue *queue)
{
    queue->stored = NULL;
}

void storage_release(struct queue *queue)
{
    queue_release(queue);
}

struct stored_queue *storage_attached(const struct queue *queue)
{
    return queue->stored;
}

bool storage_is_durable(const struct queue *queue)
{
    return queue->is_stored;
}

uint64_t storage_subject(const struct queue *queue)
{
    return queue->subject;
}

void storage_flow(struct queue *queue)
{
    queue_flow(queue);
}

void storage_schedule(struct queue *queue)
{
    queue_schedule(queue);
}

void storage_wake(struct queue *queue)
{
    queue_schedule(queue);
    queue->broker->progressed = true;
}

void storage_set_read_state(struct queue *queue, enum read_state state)
{
    size_t *counts = queue->broker->unread_queues;
    counts[queue->read_state] -= queue->read_state != READS_WORK;
    counts[state] += state != READS_WORK;
    queue->read_state = state;
    if (state == READS_FAIL && queue->type->is_stream) /* more reads may start */
        queue_schedule(queue);
}

/* Whatever a client may publish fits, even in base64. */
size_t storage_largest_read(const struct queue *queue)
{
    const struct broker_limits *limits = &queue->broker->limits;
    size_t published = 2 * limits->message_size;
    return limits->memory > published ? limits->memory : published;
}

int64_t storage_ready_count(const struct queue *queue)
{
    return queue->ready.count;
}

int64_t storage_unacked_count(const struct queue *queue)
{
    return queue->unacked.count;
}

uint8_t storage_level_of(const struct queue *queue, const struct message *message)
{
    return queue_level_of(queue, message);
}

void storage_add_to_backlog(struct queue *queue, uint8_t level, struct tally more)
{
    if (more.count < 0) /* which messages have left is not known here */
        queue_forget_key(queue, NULL);
    paging_count(queue, level, more);
}

void storage_set_backlog(struct queue *queue, uint8_t level, struct tally backlog)
{
    struct tally counted = queue_subqueue(queue, level)->backlog;
    storage_add_to_backlog(
        queue, level, (struct tally){backlog.count - counted.count, backlog.bytes - counted.bytes});
    queue->broker->progressed = true;
}

size_t storage_room(const struct queue *queue, uint8_t level)
{
    return paging_room(queue, level);
}

size_t storage_window(const struct queue *queue)
{
    return paging_window(queue);
}

void storage_load(struct queue *queue, uint8_t level, struct stored_message message)
{
    paging_load(queue, level, message);
}

static struct entry paged_out_entry(struct saved_entry saved)
{
    return (struct entry){.event = saved.event,
                          .ttl = UNLIMITED,
                          .size = saved.size,
                          .deliveries = saved.deliveries,
                          .level = saved.level,
                          .suspect = saved.suspect};
}

void storage_restore_entry(struct queue *queue, struct saved_entry saved)
{
    struct entry model = paged_out_entry(saved);
    entry_add(queue, &model);
}

bool storage_needs_bodies(const struct queue *queue)
{
    return queue->needs_bodies;
}

size_t storage_choose_paged_out(struct queue *queue, struct entry **entries, size_t most)
{
    return paging_choose_paged_out(queue, entries, most);
}

void storage_page_in(struct queue *queue, struct entry *entry, struct stored_message message)
{
    paging_page_in(queue, entry, message);
}

void storage_mark_unsaved(struct queue *queue)
{
    queue_mark_unsaved(queue);
}

void storage_note_saved(struct queue *queue)
{
    queue->unsaved = false;
}

struct entry *storage_next_entry(const struct queue *queue, const struct entry *entry)
{
    struct entry *next =
        entry ? LIST_AFTER(&queue->subqueues[entry->level]->entries, entry, struct entry, link)
              : NULL;
    for (unsigned level = entry ? entry->level + 1U : 0;
         !next && level <= queue->settings.max_priority; level++)
        if (queue->subqueues[level])
            next = LIST_FIRST_OF(&queue->subqueues[level]->entries, struct entry, link);
    return next;
}

struct saved_entry storage_entry(const struct entry *entry)
{
    return (struct saved_entry){.event = entry->event,
                                .size = entry->size,
                                .deliveries = entry->deliveries,
                                .level = entry->level,
                                .suspect = entry->suspect,
                                .is_unacked = !entry_is_ready(entry),
                                .is_paged_out = !entry->message};
}

int64_t storage_return_number(const struct queue *queue, const struct entry *entry)
{
    return entry->state == ENTRY_REQUEUED && queue->type->requeues_in_order_of_return
               ? entry->place.key + 1
               : 0;
}

int64_t storage_departures(const struct queue *queue)
{
    return queue->type->mix_priorities ? (int64_t)queue->departures : 0;
}

int storage_compare_places(const struct entry *one, const struct entry *other)
{
    if (one->level != other->level)
        return other->level - one->level;
    if ((one->state == ENTRY_FRESH) != (other->state == ENTRY_FRESH))
        return one->state == ENTRY_FRESH ? 1 : -1;
    return (one->place.key > other->place.key) - (one->place.key < other->place.key);
}

void storage_pin(struct entry *entry)
{
    entry_pin(entry);
}

void storage_unpin(struct queue *queue, struct entry *entry)
{
    entry_unpin(queue, entry);
}

bool storage_is_purgeable(const struct entry *entry)
{
    return entry_is_ready(entry) || entry_is_delayed(entry);
}

bool storage_is_settled(const struct entry *entry)
{
    return entry->state == ENTRY_SETTLED;
}

bool storage_is_consumed(const struct entry *entry)
{
    return entry->is_consumed;
}

bool storage_comes_back(const struct entry *entry)
{
    return entry->death == DEATH_DELAYED || entry->death == DEATH_HANDED_BACK;
}

void storage_set_event(struct entry *entry, struct event_key event)
{
    entry->event = event;
}

void storage_set_removing(struct entry *entry, bool is_removing)
{
    entry->is_removing = is_removing;
}

bool storage_is_removing(const struct entry *entry)
{
    return entry->is_removing;
}

const char *storage_move_reason(const struct entry *entry)
{
    return death_reason_name(entry->death);
}

void storage_set_stream(struct queue *queue, struct stream_bounds bounds)
{
    queue->stream.bounds = bounds;
    queue_schedule(queue);
}

int64_t storage_stored_retries(const struct queue *queue)
{
    return queue->retries.stored.count;
}

void storage_restore_retries(struct queue *queue, struct tally retries, int64_t due)
{
    delayed_retries_note_stored(queue, retries, due);
}

size_t storage_retry_room(const struct queue *queue)
{
    return delayed_retries_room(queue);
}

void storage_load_retry(struct queue *queue, struct saved_entry saved)
{
    struct entry model = paged_out_entry(saved);
    delayed_retry_load(queue, &model);
}

/* The count is too high if an event had been deleted before it was to wait. */
void storage_set_next_retry(struct queue *queue, int64_t due)
{
    if (due == NEVER)
        queue->retries.stored = (struct tally){0};
    delayed_retries_set_next_due(queue, due);
}

bool storage_wants_batch(struct queue *queue)
{
    return sharing_wants_batch(queue);
}

void storage_hand_back_backlog(struct queue *queue)
{
    queue->sharing.returns_backlog = true;
}

bool storage_is_handing_back(const struct queue *queue)
{
    for (const struct entry *entry = NULL; (entry = storage_next_entry(queue, entry));)
        if (entry->state == ENTRY_LEAVING && entry->death == DEATH_HANDED_BACK)
            return true;
    return false;
}

void storage_set_unclaimed(struct queue *queue, int64_t count)
{
    queue->sharing.unclaimed = count;
}
