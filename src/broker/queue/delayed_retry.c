#include "broker/queue/delayed_retry.h"

#include "broker/queue/booking.h"
#include "broker/queue/dead_letter.h"

enum {
    /* A waiting entry's key is its due time, and then this many bits that keep equals in order. */
    ORDER_BITS = 18,

    /* A queue takes no more from the store while this many that came back are ready. */
    MOST_READY = 65536,
    MOST_READY_WHEN_TIGHT = 256,
};

static void on_due(struct timer *timer)
{
    queue_schedule(CONTAINER_OF(timer, struct queue, retries.timer));
}

void delayed_retries_init(struct queue *queue)
{
    queue->retries = (struct delayed_retries){.next_due = NEVER, .timer.fire = on_due};
}

void delayed_retries_set_next_due(struct queue *queue, int64_t due)
{
    queue->retries.next_due = due;
    timer_set(&queue->broker->clock, &queue->retries.timer, due);
}

static void expect_by(struct queue *queue, int64_t due)
{
    if (due < queue->retries.next_due)
        delayed_retries_set_next_due(queue, due);
}

/* The clock has rounded the present down, so one more millisecond keeps it from being early. */
void delayed_retry_begin(struct queue *queue, struct entry *entry)
{
    int64_t due =
        queue->broker->clock.now + back_off_wait(&queue->settings.back_off, entry->deliveries) + 1;
    entry->place.key = (due << ORDER_BITS) + queue->next_position++ % (1 << ORDER_BITS);
    if (queue->is_stored) {
        dead_letter_entry(queue, entry, DEATH_DELAYED);
        return;
    }
    entry->death = DEATH_DELAYED;
    entry_move(queue, entry, ENTRY_LEAVING);
    heap_add(&queue->retries.by_due, &entry->place);
    expect_by(queue, due);
}

int64_t delayed_retry_due(const struct entry *entry)
{
    return entry->place.key >> ORDER_BITS;
}

void delayed_retries_note_stored(struct queue *queue, struct tally more, int64_t due)
{
    queue->retries.stored.count += more.count;
    queue->retries.stored.bytes += more.bytes;
    expect_by(queue, due);
}

static void note_requeued(struct queue *queue)
{
    queue->trims_first |= !queue->type->redelivers_before_trimming;
    queue->broker->progressed = true;
    queue_schedule(queue);
}

void delayed_retry_end(struct queue *queue, struct entry *entry)
{
    heap_remove(&queue->retries.by_due, &entry->place);
    entry->place.key = queue->next_position++;
    entry_move(queue, entry, ENTRY_REQUEUED);
    entry->death = DEATH_NONE;
    note_requeued(queue);
}

void delayed_retry_load(struct queue *queue, const struct entry *model)
{
    queue->retries.stored.count--;
    queue->retries.stored.bytes -= model->size;
    struct entry *entry = entry_add_requeued(queue, model);
    if (queue->receipts)
        booking_review_entry(queue, entry);
    note_requeued(queue);
}

size_t delayed_retries_room(const struct queue *queue)
{
    size_t ready = 0;
    for (unsigned level = 0; level <= queue->settings.max_priority; level++)
        ready += queue->subqueues[level] ? queue->subqueues[level]->requeued.count : 0;
    size_t most = memory_is_tight(&queue->broker->meter) ? MOST_READY_WHEN_TIGHT : MOST_READY;
    return ready < most ? most - ready : 0;
}
