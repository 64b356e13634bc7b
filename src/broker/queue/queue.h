/* A queue's state and counts. entry.h holds its messages, and transfer/flow.h delivers them. */
#pragma once

#include "base/ring.h"
#include "broker/key_cache.h"
#include "broker/queue/settings.h"
#include "broker/target.h"
#include "broker/vhost.h"

struct client;
struct consumer;
struct subqueue;

/* Of a queue that is shared with SQL workers. "The group" is their cooperative subscription. */
struct sharing {
    bool returns_backlog; /* all that it had when it became shared goes to the group */
    int64_t unclaimed;    /* events that the group had not handed out, when last counted */
    int64_t polled_until; /* a basic.get counts as a reader until then */
};

/* The dead letters that a queue has still to send: dead_letter.h. */
struct dead_letters {
    struct ring waiting; /* struct dead_letter */
    struct ring delayed; /* the same, for delayed retries, which no blocked target may hold up */
    struct tally waiting_tally; /* of both */
    struct ring parked;         /* those that may not be dropped, and had nowhere to go */
    struct list paced;
    struct timer retry_timer;
    struct timer unpark_timer;
};

/* Of a stream: broker/stream/. */
struct stream_state {
    struct stream_bounds bounds;
    struct ring pages;   /* struct stream_page *, by offset. No two overlap */
    struct list fetches; /* reads that are under way */
    size_t largest_read; /* about the largest message that recent reads brought */
    size_t readers;
    size_t unacked;
    struct timer memory_timer; /* for consumers that wait for memory */
};

/* Messages that were given back, and wait: delayed_retry.h. */
struct delayed_retries {
    struct tally loaded; /* those that have an entry */
    struct tally stored; /* the others */
    struct heap by_due;  /* the entries of a queue in memory */
    int64_t next_due;
    struct timer timer;
    bool is_releasing; /* the store has been asked for those that are due */
    int64_t released_at;
    int64_t paused_until;
};

/* Of a check of receipts that must begin after something happened. */
enum check_state { CHECK_UNWANTED, CHECK_WANTED, CHECK_UNDER_WAY, CHECK_DONE };

/* receipts.h explains the terms. */
struct receipts {
    struct receipt_key key; /* from the end of the first check */
    struct range_set booked;
    struct range_set to_revoke;
    struct range_set revoking;
    struct range_set revoked; /* kept while dead letters wait */
    struct range_set held;    /* by open transactions, and so not revoked; likewise */
    enum check_state before_delivery;
    enum check_state before_reply;
    enum check_state after_purge;
};

enum { NO_DEDUPLICATION, UNKNOWN_DEDUPLICATION };

/* Of a queue that deduplicates, or is behind an exchange that does. */
struct queue_keys {
    struct key_cache cache; /* for a queue in memory */
    struct ring settled;    /* struct message_key: settled_keys.h */
    bool are_all_settled;
    uint32_t open_changes;    /* that wait for a verdict; in memory, also those behind them */
    uint64_t stored_settings; /* a hash of those that the store has, or one of the above */
};

/* What actions are doing to a queue: broker/action/. */
struct queue_actions {
    uint32_t waiting; /* or under way, with it as their source. It delivers nothing meanwhile */
    uint32_t filling; /* that count on its length limit, so that publishers must wait */
    struct tally arriving; /* what they are about to add */
};

/* Each kind has a budget of its own, so that none starves another: budget.h. */
enum queue_work {
    WORK_HEAD,         /* delivering, expiring and trimming */
    WORK_DEAD_LETTERS, /* sending them */
    WORK_RELEASE,      /* settling deliveries, and freeing what was discarded */
    WORK_KIND_COUNT
};

struct queue_budget {
    uint64_t turn; /* that the counts are of */
    size_t steps[WORK_KIND_COUNT];
    size_t arrivals;
};

struct queue {
    struct map_node node;
    struct target target;
    struct broker *broker;
    struct journal *journal;
    struct vhost *vhost; /* NULL once deleted */
    uint32_t references;
    bool deleted;
    bool is_being_purged;

    const struct queue_type *type;
    bool durable;
    bool auto_delete;
    bool is_stored;       /* durable and not exclusive */
    struct client *owner; /* of an exclusive queue */
    struct list in_owner;
    struct bytes arguments;
    const struct policy *policy;
    const struct policy *operator_policy;
    struct bytes merged_policy; /* the definitions of both, if it has an operator policy */
    struct queue_settings settings;

    struct subqueue **subqueues; /* by priority; NULL until used */
    int64_t next_position;
    int64_t last_id;    /* for entry_new_id */
    struct tally ready; /* loaded or not */
    struct tally unacked;
    struct tally incoming; /* published, and not yet committed */

    struct traffic *traffic;
    struct sample_log samples;

    struct list consumers;            /* by priority, and then by age */
    struct consumer *active_consumer; /* with x-single-active-consumer */
    struct list waiting_consumers; /* those not known to lack credit, in the order of their turns */
    size_t consumer_count;

    struct list scheduled;
    struct list deferred;
    struct queue_budget budget;
    struct ring settlements; /* that the budget has put off: settlement.h */
    struct list discarded;   /* discard.h */
    bool trims_first;        /* it may be over its limits with messages that no consumer is owed */
    uint64_t departures;     /* fresh messages that have left its head since the last purge */
    struct dead_letters dead_letters;
    struct delayed_retries retries;
    struct queue_keys keys;
    struct queue_actions actions;
    struct timer expiry_timer;
    struct timer lease_timer;
    int64_t stored_ttl; /* the message TTL that the store has; NO_TTL if it missed a change */
    struct timer settings_timer; /* to give it or the deduplication again after a failure */

    struct stored_queue *stored; /* the store's own */
    enum read_state read_state;
    struct sharing sharing;
    struct receipts *receipts; /* NULL unless it gives receipts, or once did */
    struct stream_state stream;
    uint64_t last_ticket;  /* of the latest change to it */
    uint64_t subject;      /* of its changes */
    uint32_t slow_changes; /* that are not complete */
    uint32_t blocked_changes;
    uint32_t own_changes;  /* transfer/own_changes.h */
    bool unsaved;          /* its entries differ from the saved cursor */
    bool needs_bodies;     /* of entries that are paged out */
    int64_t drained_until; /* until then, it reads ahead although it has no consumer */
    size_t drained_weight; /* of what has left its head in that time */
    struct timer page_out_timer;
    int64_t found_oldest_at; /* admin/calls/queue_ages.h */
};

static inline struct queue *target_queue(struct target *target)
{
    return CONTAINER_OF(target, struct queue, target);
}

/* No message enters or is delivered until it is known whether that change has committed. */
static inline bool queue_is_being_emptied(const struct queue *queue)
{
    return !queue->deleted && (queue->target.is_being_deleted || queue->is_being_purged);
}

/* Starts the wait of x-expires again, or ends it if the queue has consumers. */
void queue_renew_lease(struct queue *queue);

void queue_release(struct queue *queue);

static inline void queue_count(struct queue *queue, enum traffic_kind kind)
{
    traffic_add(&queue->traffic, &queue->broker->clock, kind, 1);
}

static inline struct queue *queue_retain(struct queue *queue)
{
    queue->references++;
    return queue;
}

static inline uint8_t queue_level_of(const struct queue *queue, const struct message *message)
{
    uint8_t least = queue->settings.min_priority;
    uint8_t most = queue->settings.max_priority;
    return message->priority < least ? least : message->priority < most ? message->priority : most;
}

/* For whoever is not the owner of an exclusive queue. */
struct outcome resource_locked(const struct queue *queue);

/* For basic.get and queue.purge, which `method` names. */
struct outcome queue_check_removable(const struct queue *queue, const char *method);

/* Its delayed retries. */
static inline struct tally queue_delayed(const struct queue *queue)
{
    const struct delayed_retries *retries = &queue->retries;
    return (struct tally){retries->loaded.count + retries->stored.count,
                          retries->loaded.bytes + retries->stored.bytes};
}

/* Ready messages, leaving out those that a length limit is about to drop. */
uint32_t queue_message_count(const struct queue *queue);

/* As it is reported: with what the group of a shared queue has not handed out, or all that a stream
 * holds. */
int64_t queue_depth(const struct queue *queue);

static inline void queue_mark_unsaved(struct queue *queue)
{
    if (queue->unsaved || !queue->stored || queue->deleted)
        return;
    queue->unsaved = true;
    queue->journal->store->save_soon(queue->stored);
}

struct queue_options queue_storage_options(const struct queue *queue);

/* By now; `settings.mode` is what is wanted. */
static inline enum sharing_state queue_sharing(const struct queue *queue)
{
    return queue->stored ? queue->journal->store->sharing(queue->stored) : NOT_SHARED;
}

static inline bool queue_is_shared(const struct queue *queue)
{
    return queue_sharing(queue) != NOT_SHARED;
}

static inline bool queue_awaits_count(const struct queue *queue)
{
    return queue_sharing(queue) == SHARED_AWAITING_COUNT;
}

struct queue *vhost_find_queue(const struct vhost *vhost, struct bytes name);

/* Does not find the queues behind direct reply addresses. */
struct queue *vhost_find_visible_queue(const struct vhost *vhost, struct bytes name);

/* Has the queue deliver, and send its dead letters, before the loop turn ends. */
void queue_schedule(struct queue *queue);

/* The definition that its policy and its operator policy make together, as a field table. */
static inline struct bytes queue_policy_settings(const struct queue *queue)
{
    return queue->operator_policy ? queue->merged_policy : policy_settings(queue->policy);
}
