#include "broker/queue/paging.h"

#include "broker/queue/booking.h"
#include "broker/queue/dead_letter.h"
#include "broker/queue/head.h"

enum {
    LARGEST_WINDOW = 4 << 20,
    TIGHT_WINDOW = 256 << 10,
    SMALLEST_WINDOW = 8 << 10,
    IDLE_WINDOW = 16 << 10,
    DRAIN_MS = 1000,
    /* A queue with fewer unacked than this is read even when memory is full. */
    UNACKED_ALWAYS_ALLOWED = 256,
    /* How far past the head to look for entries that are paged out. */
    LOOK_AHEAD = 8192,
};

void paging_count(struct queue *queue, uint8_t level, struct tally more)
{
    struct tally *backlog = &queue_subqueue(queue, level)->backlog;
    if (backlog->count + more.count <= 0)
        more = (struct tally){-backlog->count, -backlog->bytes};
    backlog->count += more.count;
    backlog->bytes += more.bytes;
    queue->ready.count += more.count;
    queue->ready.bytes += more.bytes;
}

size_t paging_window(const struct queue *queue)
{
    const struct broker *broker = queue->broker;
    if (queue->consumer_count == 0 && queue->drained_until < broker->clock.now)
        return 0;
    size_t share = broker->meter.limit / 4 / (broker->consumed_stored_queues + 1);
    size_t most = memory_is_tight(&broker->meter) ? TIGHT_WINDOW : LARGEST_WINDOW;
    if (queue->consumer_count == 0 && most > IDLE_WINDOW + 2 * queue->drained_weight)
        most = IDLE_WINDOW + 2 * queue->drained_weight;
    return share > most ? most : share < SMALLEST_WINDOW ? SMALLEST_WINDOW : share;
}

/* Even a queue that nobody reads keeps its head loaded, to know when that expires. */
static size_t load_limit(const struct queue *queue)
{
    size_t window = paging_window(queue);
    return window ? window : memory_is_tight(&queue->broker->meter) ? 1 : IDLE_WINDOW;
}

/* Two levels read ahead: the one that is being delivered, and the one that comes next or is mixed
 * with it. Those below keep only their heads, or else each would take a window. */
static size_t level_limit(const struct queue *queue, uint8_t level)
{
    int ahead = 0;
    for (unsigned above = level + 1U; ahead < 2 && above <= queue->settings.max_priority; above++) {
        const struct subqueue *subqueue = queue->subqueues[above];
        ahead += subqueue && (subqueue->loaded.count || subqueue->backlog.count);
    }
    size_t limit = load_limit(queue);
    if (ahead < 2)
        return limit;
    return memory_is_tight(&queue->broker->meter) ? 1 : limit < IDLE_WINDOW ? limit : IDLE_WINDOW;
}

size_t paging_room(const struct queue *queue, uint8_t level)
{
    size_t unsettled = (size_t)queue->unacked.count + queue->dead_letters.parked.count;
    if (memory_is_full(&queue->broker->meter) && unsettled > UNACKED_ALWAYS_ALLOWED) {
        queue->broker->memory_alarm = true;
        return 0;
    }
    const struct subqueue *subqueue = queue->subqueues[level];
    size_t loaded = subqueue ? tally_weight(subqueue->loaded) : 0;
    size_t allowed = level_limit(queue, level);
    loaded += tally_weight(queue->dead_letters.waiting_tally);
    return loaded <= allowed / 2 ? allowed - loaded : 0;
}

/* Whether a loaded message would only sit in memory that is needed. */
static bool is_surplus(const struct queue *queue, const struct entry *entry)
{
    if (tally_weight(queue->subqueues[entry->level]->loaded) <= load_limit(queue))
        return false;
    if (queue->drained_until >= queue->broker->clock.now)
        return false;
    return queue->consumer_count == 0 ||
           (memory_is_tight(&queue->broker->meter) && list_is_empty(&queue->waiting_consumers));
}

static void date_entry(struct entry *entry, const struct stored_message *stored)
{
    entry->enqueued_at = stored->enqueued_at;
    entry->ttl = entry_ttl_for(stored->message, stored->queue_ttl);
    entry->dated = true;
}

/* SQL's transactions commit in any order, and a retry keeps the time of its event. */
static void note_order(struct subqueue *subqueue, const struct entry *entry)
{
    if (entry == subqueue->fresh)
        subqueue->is_out_of_order = false;
    else if (entry->enqueued_at <
             CONTAINER_OF(entry->link.previous, struct entry, link)->enqueued_at)
        subqueue->is_out_of_order = true;
}

void paging_load(struct queue *queue, uint8_t level, struct stored_message stored)
{
    struct message *message = stored.message;
    paging_count(queue, level, (struct tally){-1, -(int64_t)message->body_size});
    struct entry *entry = entry_add(queue, &(struct entry){
                                               .message = message,
                                               .event = stored.event,
                                               .size = message->body_size,
                                               .level = level,
                                               .deliveries = stored.deliveries,
                                               .suspect = stored.suspect,
                                           });
    date_entry(entry, &stored);
    note_order(queue->subqueues[level], entry);
    if (is_surplus(queue, entry))
        entry_set_message(queue, entry, NULL);
    if (queue->receipts)
        booking_review_entry(queue, entry);
    queue->broker->progressed = true;
}

static size_t choose_dead(const struct queue *queue, struct entry **entries, size_t most)
{
    const struct ring *waiting = &queue->dead_letters.waiting;
    size_t count = 0;
    struct tally chosen = {0};
    for (size_t i = 0; i < waiting->count && count < most && tally_weight(chosen) < TIGHT_WINDOW;
         i++) {
        const struct dead_letter *dead = RING_AT(waiting, i, struct dead_letter);
        chosen = (struct tally){chosen.count + 1, chosen.bytes + dead->size};
        if (dead->entry && !dead->entry->message && dead->entry->state == ENTRY_LEAVING)
            entries[count++] = entry_pin(dead->entry);
    }
    return count;
}

/* The other priorities' first entries are read along with the head if they are small, so that the
 * age of the queue's oldest message is known. */
static struct entry *undated_first(const struct queue *queue, unsigned level)
{
    struct entry *first = queue->subqueues[level] ? queue->subqueues[level]->fresh : NULL;
    return first && !first->dated ? first : NULL;
}

/* The paged-out entries among the next to be delivered. */
struct choice {
    struct entry **entries;
    size_t count;
    size_t most;
    size_t budget;
    struct tally seen;
};

static bool has_room(const struct choice *choice)
{
    return choice->seen.count < LOOK_AHEAD && choice->count < choice->most &&
           tally_weight(choice->seen) < choice->budget;
}

static void consider(struct choice *choice, struct entry *entry)
{
    tally_add_to(&choice->seen, (struct tally){1, entry->size});
    if (!entry->message)
        choice->entries[choice->count++] = entry_pin(entry);
}

static bool consider_requeued(struct heap_node *place, void *choice)
{
    if (!has_room(choice))
        return false;
    consider(choice, CONTAINER_OF(place, struct entry, place));
    return true;
}

size_t paging_choose_paged_out(struct queue *queue, struct entry **entries, size_t most)
{
    queue->needs_bodies = false;
    struct choice choice = {.entries = entries,
                            .count = choose_dead(queue, entries, most / 2),
                            .most = most,
                            .budget = load_limit(queue)};
    struct entry *entry = queue_head(queue);
    if (!entry)
        return choice.count;
    struct subqueue *subqueue = queue->subqueues[entry->level];
    heap_visit_least(&subqueue->requeued, LOOK_AHEAD, consider_requeued, &choice);
    for (entry = subqueue->fresh; entry && has_room(&choice);
         entry = LIST_AFTER(&subqueue->entries, entry, struct entry, link))
        consider(&choice, entry);
    size_t count = choice.count;
    for (unsigned level = 0; level <= queue->settings.max_priority && count < most; level++) {
        entry = queue->subqueues[level] == subqueue ? NULL : undated_first(queue, level);
        if (entry && entry->size <= IDLE_WINDOW)
            entries[count++] = entry_pin(entry);
    }
    return count;
}

void paging_page_in(struct queue *queue, struct entry *entry, struct stored_message stored)
{
    if (entry->state == ENTRY_SETTLED) {
        message_release(stored.message);
    } else if (stored.message) {
        if (!entry->dated)
            date_entry(entry, &stored);
        entry_set_message(queue, entry, stored.message);
        if (entry_is_ready(entry) && entry->size > IDLE_WINDOW && is_surplus(queue, entry))
            entry_set_message(queue, entry, NULL);
    } else if (entry->state != ENTRY_DELIVERED) {
        entry_move(queue, entry, ENTRY_SETTLED);
    }
    entry_unpin(queue, entry);
    queue->broker->progressed = true;
}

/* A queue has no `stored` until its creation is committed, and until then it is empty. */
static void ask_to_load(const struct queue *queue)
{
    if (queue->stored)
        queue->journal->store->load(queue->stored);
}

void paging_request(struct queue *queue)
{
    bool needs = queue->needs_bodies;
    for (unsigned level = 0; !needs && level <= queue->settings.max_priority; level++) {
        const struct subqueue *subqueue = queue->subqueues[level];
        needs = subqueue && subqueue->backlog.count && paging_room(queue, (uint8_t)level);
    }
    if (needs)
        ask_to_load(queue);
}

static void page_out_surplus(struct queue *queue, const struct subqueue *subqueue)
{
    struct tally seen = {0};
    list_for_each (entry, &subqueue->entries, struct entry, link) {
        if (!entry_is_ready(entry))
            continue;
        seen = (struct tally){seen.count + 1, seen.bytes + entry->size};
        if (tally_weight(seen) > load_limit(queue))
            entry_set_message(queue, entry, NULL);
    }
}

/* Frees what was read ahead for readers that have gone. */
static void on_page_out_due(struct timer *timer)
{
    struct queue *queue = CONTAINER_OF(timer, struct queue, page_out_timer);
    if (queue->consumer_count)
        return;
    if (queue->drained_until >= queue->broker->clock.now) {
        timer_set(&queue->broker->clock, timer, queue->drained_until + 1);
        return;
    }
    queue->drained_weight = 0;
    for (unsigned level = 0; level <= queue->settings.max_priority; level++)
        if (queue->subqueues[level])
            page_out_surplus(queue, queue->subqueues[level]);
    ask_to_load(queue);
    queue_schedule(queue);
}

void paging_note_drain(struct queue *queue, const struct entry *entry)
{
    if (!queue->is_stored)
        return;
    if (entry)
        queue->drained_weight += tally_weight((struct tally){1, entry->size});
    queue->drained_until = queue->broker->clock.now + DRAIN_MS;
    queue->page_out_timer.fire = on_page_out_due;
    timer_set_by(&queue->broker->clock, &queue->page_out_timer, queue->drained_until + 1);
}

void paging_page_out_delivered(struct queue *queue, struct entry *entry)
{
    if (tally_weight(queue->unacked) > LARGEST_WINDOW || memory_is_tight(&queue->broker->meter))
        entry_set_message(queue, entry, NULL);
}
