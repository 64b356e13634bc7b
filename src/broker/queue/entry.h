/* A message's place in one queue, and the subqueue of one priority that holds such places in order.
 * This is the delivery state machine; durable and in-memory queues share it. */
#pragma once

#include "base/heap.h"
#include "broker/queue/queue.h"

enum entry_state {
    ENTRY_FRESH,     /* ready, and not delivered since it was loaded */
    ENTRY_REQUEUED,  /* ready again, in its old place */
    ENTRY_DELIVERED, /* waits for an ack */
    ENTRY_LEAVING,   /* dead, delayed or acked in a transaction, and still saved as unsettled */
    ENTRY_SETTLED,   /* gone; lasts only while it is pinned */
};

enum death_reason {
    DEATH_NONE,
    DEATH_REJECTED,
    DEATH_EXPIRED,
    DEATH_MAXLEN,
    DEATH_DELIVERY_LIMIT,
    DEATH_HANDED_BACK, /* to a shared queue's SQL workers */
    DEATH_DELAYED,     /* it waits for a retry */
};

struct entry {
    struct list link;
    struct heap_node place;  /* its key is the position in the subqueue */
    struct message *message; /* NULL while only the store has it: the entry is paged out */
    struct event_key event;
    int64_t enqueued_at;
    int64_t ttl;   /* the lower of the message's and the queue's on arrival; UNLIMITED for none */
    uint32_t size; /* of the body */
    uint32_t deliveries;
    uint32_t pins;
    uint8_t state;
    uint8_t level;        /* the index of its subqueue */
    uint8_t death;        /* an enum death_reason */
    bool suspect : 1;     /* it may have been delivered before a crash */
    bool dated : 1;       /* `enqueued_at` and `ttl` are known */
    bool is_removing : 1; /* the store's: a save that is under way leaves it out */
    bool is_consumed : 1; /* it ends by an ack, or by a delivery that needs none */
};

struct subqueue {
    struct list entries; /* all that are not settled, by position */
    struct entry *fresh; /* the first FRESH entry; all after it are FRESH too */
    struct heap requeued;
    struct tally loaded;  /* ready entries */
    struct tally backlog; /* ready messages after those, which have no entry yet */
    bool is_out_of_order; /* a FRESH entry may have been published before one ahead of it */
};

/* Adds a FRESH entry that is a copy of `model`, and takes over its reference to the message. */
struct entry *entry_add(struct queue *queue, const struct entry *model);

/* The same, but REQUEUED: after those that are so already. */
struct entry *entry_add_requeued(struct queue *queue, const struct entry *model);

void entry_move(struct queue *queue, struct entry *entry, enum entry_state state);

/* Settles an entry that is in no count or heap, and is not its subqueue's `fresh`. */
void entry_forget(struct queue *queue, struct entry *entry);

/* Takes over the caller's reference to `message`, which may be NULL to page the entry out. */
void entry_set_message(struct queue *queue, struct entry *entry, struct message *message);

/* A pinned entry is not freed when it is settled. The queue must outlast the pin. */
void entry_unpin(struct queue *queue, struct entry *entry);

static inline struct entry *entry_pin(struct entry *entry)
{
    entry->pins++;
    return entry;
}

/* Names the message for as long as it is in its queue: docs/storage.md. */
static inline int64_t entry_id(const struct entry *entry)
{
    return entry->event.id;
}

/* The ids of a queue in memory rise, and tell the level, so that a listing can go on after a
 * message that has left. */
static inline int64_t entry_new_id(struct queue *queue, uint8_t level)
{
    return ++queue->last_id * (queue->settings.max_priority + 1) + level;
}

static inline int entry_level_of_id(const struct queue *queue, int64_t id)
{
    return (int)(id % (queue->settings.max_priority + 1));
}

static inline int64_t entry_ttl_for(const struct message *message, int64_t queue_ttl)
{
    return message->ttl != NO_TTL && message->ttl < queue_ttl ? message->ttl : queue_ttl;
}

static inline bool entry_is_ready(const struct entry *entry)
{
    return entry->state <= ENTRY_REQUEUED;
}

static inline bool entry_may_have_receipt(const struct entry *entry)
{
    return entry->deliveries || entry->suspect;
}

static inline bool entry_is_delayed(const struct entry *entry)
{
    return entry->state == ENTRY_LEAVING && entry->death == DEATH_DELAYED;
}

/* The next ready entry, or NULL if none is loaded. */
static inline struct entry *subqueue_head(const struct subqueue *subqueue)
{
    struct heap_node *requeued = heap_least(&subqueue->requeued);
    return requeued ? CONTAINER_OF(requeued, struct entry, place) : subqueue->fresh;
}

/* Makes it if need be. */
struct subqueue *queue_subqueue(struct queue *queue, uint8_t level);
