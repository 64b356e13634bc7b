/* All that the broker asks of a store, and all that a store may tell the broker. Neither reads the
 * other's structs. A `level` is a priority as the queue counts it. Times are in milliseconds. */
#pragma once

#include <jansson.h>

#include "base/list.h"
#include "base/range_set.h"
#include "base/ring.h"
#include "base/timer.h"
#include "broker/key_check.h"
#include "broker/message_filter.h"

#define OUTAGE_REASON "PostgreSQL is unavailable"

struct action; /* the broker's: broker/action/action.h */
struct cursor_task;
struct entry;   /* the broker's: a message's place in one queue */
struct journal; /* the broker's: its end of one database */
struct message_filter;
struct queue;
struct session;
struct stored_queue; /* the store's side of a queue */

/* Values that pass between the two. */

struct tally {
    int64_t count;
    int64_t bytes;
};

static inline void tally_add_to(struct tally *sum, struct tally more)
{
    sum->count += more.count;
    sum->bytes += more.bytes;
}

/* About how much memory that many messages take when loaded. */
static inline size_t tally_weight(struct tally tally)
{
    enum { OVERHEAD = 256 };
    return (size_t)(tally.bytes + tally.count * OVERHEAD);
}

/* Where a stored message is. Only the store gives these numbers a meaning. */
struct event_key {
    int64_t txid;
    int64_t id;
    uint64_t address; /* no part of the key: where it was last seen, or 0 */
};

/* A message as the store hands it over. The receiver takes over its reference. */
struct stored_message {
    struct message *message;
    struct event_key event;
    int64_t enqueued_at;
    int64_t queue_ttl;   /* the queue's message TTL at that time */
    uint32_t deliveries; /* to SQL workers, or before it was handed back */
    bool suspect;        /* it may have been delivered before a crash */
};

/* What a cursor records of a message that is loaded and not settled. */
struct saved_entry {
    struct event_key event;
    uint32_t size; /* of the body */
    uint32_t deliveries;
    uint8_t level;
    bool suspect;
    bool is_unacked;   /* for listings; it is restored as ready */
    bool is_paged_out; /* is not recorded */
};

/* Who consumes a stored queue: docs/sql.md. */
enum queue_mode { MODE_OWN, MODE_SQL_ONLY, MODE_SHARED };

extern const char *const mode_names[];

enum sharing_state {
    NOT_SHARED,
    SHARED,
    SHARED_AWAITING_COUNT, /* a batch is claimed, and not yet among the ready messages */
};

/* Whether a queue's stored messages have been out of reach for some time. The worst comes last. */
enum read_state { READS_WORK, READS_LOCKED, READS_FAIL, READ_STATE_COUNT };

/* What a store needs to know of a queue. */
struct queue_options {
    struct bytes name;    /* lasts until storage_release */
    uint8_t min_priority; /* lower priorities count as this. Neither bound ever changes */
    uint8_t max_priority;
    enum queue_mode mode;  /* the one that is wanted */
    int64_t dead_interval; /* after which a silent SQL worker's batch is taken over */
    int64_t retain;        /* how long finished messages are kept; 0 for not at all */
    bool is_deleted;       /* nothing more is to be loaded or saved */
    bool has_receipts;     /* if so from the start, it is as after check_receipts */

    /* A stream's mode is MODE_SQL_ONLY, so that the cursor takes nothing. */
    bool is_stream;    /* never changes */
    int64_t max_age;   /* of what a stream must keep; INT64_MAX for no limit */
    int64_t max_bytes; /* likewise */
};

/* A stream holds the offsets from `first` up to, and without, `next`. None of them goes back. */
struct stream_bounds {
    int64_t first;
    int64_t next;
    int64_t bytes;      /* of the bodies that it holds, which falls when some are freed */
    int64_t last_chunk; /* the offset at which `last` starts; `next` if the stream is empty */
    int64_t copied;     /* the greatest NOTE_OFFSET that it has taken, plus 1; or 0 */
};

/* The caller's, who keeps it until `done`. A read cannot be called off. */
struct stream_read {
    int64_t offset;
    int64_t since;     /* if not 0, the read starts at the first chunk that is not older than this,
                        * in ms since 1970, and `offset` is ignored */
    size_t most_bytes; /* roughly, by tally_weight; at least one message comes, however large */

    /* Takes over the messages' references, and borrows the array. Their offsets are consecutive
     * from `first_offset`, which is above `offset` if that has been freed or lost. With a `count`
     * of 0, `first_offset` is the end of the stream, or else the queue is being detached. */
    void (*done)(struct stream_read *read, int64_t first_offset, struct stored_message *messages,
                 size_t count);
};

/* What a queue signs its receipts with. A queue that is declared again has another. */
struct receipt_key {
    int64_t number;
    uint8_t secret[32];
};

/* What one check of a queue's receipts is to do, besides reading which messages are booked. */
struct receipt_check {
    const struct range_set *to_revoke; /* ids */
    bool was_purged;
};

/* A search goes on after the message with this id, or starts with 0. */
struct search_place {
    int64_t id;
    char *detail; /* the store's own text, by which it needs no such message any more; or NULL */
};

struct search_room {
    size_t count;
    size_t bytes;      /* roughly; at least one message comes, however large */
    size_t body_bytes; /* that are wanted of each message */
};

/* One step of a search. The caller's, who keeps it until `done`. */
struct store_search {
    json_t *filter; /* from message_filter_to_json */
    struct search_room room;
    struct search_place place; /* the store moves it past all that it has looked at */
    bool is_abandoned;         /* the store need not begin it */

    /* Runs on a later loop turn, or as the store closes. `failure` is NULL or says why. */
    void (*done)(struct store_search *search, const char *failure);

    struct ring found; /* struct listed_message; the caller releases their messages */
    bool is_at_end;
    bool has_bad_place; /* is the cause of the failure */

    /* The store's own. */
    struct list link;
    struct stored_queue *stored;
};

/* How far the store has got with store->is_counted. All zero is the start. */
struct count_mark {
    uint64_t read;
    uint64_t epoch;
};

/* What a store needs to know of an action. All of it lasts as long as the action. */
struct action_options {
    const struct message_filter *filter; /* the store checks its ids and times */
    bool needs_messages;
    bool offers_done;         /* in place of those that the source still has */
    bool reaches_subscribers; /* SQL's see what it adds */
    const char *request;      /* the id of the request from SQL that gets the report, or NULL */
};

/* A message that an action may take. */
struct offer {
    int64_t id;
    uint32_t size;           /* of the body */
    struct entry *entry;     /* NULL unless it is loaded */
    bool is_retry;           /* a delayed one, which only the store has */
    struct message *message; /* borrowed; NULL if the action does not need it */
};

/* A message that an action adds to a queue. */
struct addition {
    struct queue *queue;
    struct message *message;
};

/* An action that SQL has asked for. */
struct request_record {
    const char *id;
    const char *verb;
    const char *body; /* JSON */
};

enum change_kind {
    CHANGE_APPEND, /* adds `message` to those of `queues` that are durable */
    CHANGE_REMOVE, /* saves queues[0] without `entry` */
    CHANGE_MOVE,   /* the same, and `entry` goes to PgQue's dead letters or back to the group */
    CHANGE_CLAIM,  /* gives the shared queues[0] a batch, if there is one */
    CHANGE_COUNT_UNCLAIMED, /* has the store call storage_set_unclaimed for it */
    CHANGE_SAVE,            /* saves queues[0] without waiting for the interval */
    CHANGE_DELAY,   /* keeps `message` until `due`; its values are the vhost and the exchange */
    CHANGE_RELEASE, /* forgets a delayed message; its value is the store's receipt */

    CHANGE_DELAY_RETRY,     /* as CHANGE_REMOVE, and keeps `entry`'s message until `due` */
    CHANGE_RELEASE_RETRIES, /* has the store give back those of queues[0] that are due */

    CHANGE_LOOK_UP_KEYS, /* these two have only `checks` */
    CHANGE_FORGET_KEYS,

    /* Carries out `action`. It has the source as its only queue, or none if that is in memory. */
    CHANGE_ACT,

    /* Changes to the catalog. catalog.c gives each one's `values`. */
    CHANGE_CREATE_QUEUE, /* the store calls storage_attach */
    CHANGE_DELETE_QUEUE, /* the store calls storage_detach */
    CHANGE_SET_TTL,      /* of the messages that queues[0] gets from now on */
    CHANGE_SET_DEDUPLICATION,
    CHANGE_CREATE_EXCHANGE,
    CHANGE_DELETE_EXCHANGE,
    CHANGE_CREATE_BINDING,
    CHANGE_DELETE_BINDING,
    CHANGE_ADD_MEMORY_ROUTE,
    CHANGE_SAVE_HISTORY, /* see HISTORY_HEAD_VALUES */
    CHANGE_CONFIGURE,    /* its value is the edits; the store calls storage_apply_configuration */
    CHANGE_KIND_COUNT
};

/* The values of a CHANGE_SAVE_HISTORY begin with the vhost, the exchange, the number of the oldest
 * message to keep and that of the first to add, each number as 8 bytes in network order. Then come
 * the packed envelope and the body of each message to add. */
enum { HISTORY_HEAD_VALUES = 4 };

/* For whoever waits for a change and has no session. `failure` is NULL for a commit. */
struct waiter {
    void (*done)(struct waiter *waiter, const char *failure);
};

/* Holds a reference to all that it points to. */
struct change {
    enum change_kind kind;
    bool joined; /* must commit together with the change after it */
    bool purges; /* a CHANGE_SAVE that leaves out the ready messages, and delayed retries */
    struct message *message;
    struct entry *entry;
    struct action *action;
    struct key_checks *checks; /* or NULL */
    int64_t due;               /* the store may put it off a little */
    int64_t stored_due;        /* the same in the store's time */
    struct bytes *values;
    uint32_t value_count;

    /* What it must keep its order with, besides changes to its queues. A subject is a hash
     * of a name, so two may be the same by chance, which only costs a wait. 0 is none. */
    uint64_t subjects[2];
    bool follows_all; /* must commit after every earlier change */

    /* The broker's own. */
    uint64_t ticket;
    struct session *session; /* who is told of the outcome, if anyone */
    struct waiter *waiter;
    uint64_t confirm_tag; /* 0 for no confirm */
    bool is_automatic;    /* the session waits for it, and is not told of a failure */
    bool is_slow;         /* it counts against the budget for slow changes */
    bool slows_queues;    /* and so do later ones to its queues, until it is complete */
    bool is_blocked;

    /* The store's own, until it completes the change. */
    struct change *next;
    struct cursor_task *task;
    int64_t first_failed_at;
    bool may_have_committed; /* it is sent again after a lost reply, and had left no mark */

    uint32_t queue_count;
    struct queue *queues[];
};

static inline bool change_is_to_catalog(const struct change *change)
{
    return change->kind >= CHANGE_CREATE_QUEUE;
}

static inline bool change_copies_entry(const struct change *change)
{
    return change->kind == CHANGE_MOVE || change->kind == CHANGE_DELAY_RETRY;
}

/* Whether storing a message in so many queues takes too long for others to wait behind it. */
static inline bool append_is_large(size_t bytes, size_t queues)
{
    enum { LARGE_BYTES = 1040 << 10 /* a body of 1 MiB, and its properties */, MANY_QUEUES = 128 };
    return bytes * queues > LARGE_BYTES || queues > MANY_QUEUES;
}

struct delayed_message {
    struct bytes vhost;
    struct bytes exchange;
    struct bytes receipt;    /* the store's name for it */
    struct message *message; /* NULL for a damaged one, which is only forgotten */
    struct waiter *waiter;   /* is told when its release is complete */
    bool is_from_sql;        /* it has not waited: SQL published it, and could not route it */
};

/* Durable definitions, as a store loads them. */

struct exchange_record {
    struct bytes name;
    struct bytes type;
    bool auto_delete;
    bool internal;
    struct bytes arguments;
};

struct queue_record {
    struct bytes name;
    bool auto_delete;
    struct bytes arguments;
};

struct binding_record {
    struct bytes source;
    bool to_exchange;
    struct bytes destination;
    struct bytes key;
    struct bytes arguments;
};

/* What the broker asks. The store delivers nothing and completes nothing from inside these calls:
 * it answers on a later loop turn. */

/* Borrows `answer`, which is NULL if `failure` says why there is none. */
typedef void store_answer_fn(void *context, json_t *answer, const char *failure);

struct store {
    /* Commits the change and passes it to storage_complete, both after every earlier change that
     * has a queue or a subject in common with it. */
    void (*submit)(struct store *store, struct change *change);

    /* Runs a named question in a transaction of its own, apart from all changes. Borrows
     * `arguments`. Returns why it cannot be asked now, or else NULL, and then `done` runs once on
     * a later loop turn, or when the store is closed. */
    const char *(*ask)(struct store *store, const char *question, const json_t *arguments,
                       store_answer_fn *done, void *context);

    void (*set_options)(struct stored_queue *stored, struct queue_options options);

    /* The queue needs messages of its backlog, or the bodies of entries that are paged out. */
    void (*load)(struct stored_queue *stored);

    /* The messages counted so far, and not loaded, are never to be loaded. */
    void (*purge)(struct stored_queue *stored);

    /* Whether all that had committed at the first call is in the queue's depth. The caller keeps
     * `mark`, and asks again. */
    bool (*is_counted)(struct stored_queue *stored, struct count_mark *mark);

    /* Its entries differ from those last saved. Not called again before storage_note_saved. */
    void (*save_soon)(struct stored_queue *stored);

    /* A question has added events, which no count finds if they are for SQL subscribers alone. */
    void (*note_events)(struct stored_queue *stored);

    /* A queue that keeps finished messages is about to settle an entry that no change removed. */
    void (*note_finished)(struct stored_queue *stored, const struct entry *entry);

    /* The shared queue has no ready message. */
    void (*ran_empty)(struct stored_queue *stored);
    enum sharing_state (*sharing)(const struct stored_queue *stored);

    /* Calls `done` once, on a later loop turn or as the queue is detached. A read that fails is
     * tried again, and shown by storage_set_read_state. Each read costs a query: the store keeps
     * no messages, so readers at one place should share a page. */
    void (*read_stream)(struct stored_queue *stored, struct stream_read *read);

    /* Whether all that had committed at the first call has its offsets, and storage_set_stream has
     * told of them. `*mark` is 0 for the first call, and is kept by the caller for the later ones.
     * After false, storage_wake follows. Between such calls, offsets are given at once while
     * storage_window is not 0, and otherwise at a pace. */
    bool (*stream_is_current)(struct stored_queue *stored, uint64_t *mark);

    /* Checks the queue's receipts soon, and from then on whenever others commit. */
    void (*check_receipts)(struct stored_queue *stored);

    /* Looks through the queue as its saved cursor has it, for a short time and apart from all other
     * work. */
    void (*search)(struct stored_queue *stored, struct store_search *search);

    /* Whether a transaction that may save the queue's cursor is under way. */
    bool (*is_writing)(const struct stored_queue *stored);

    /* Detaches the queue and saves nothing more of it, as its vhost leaves this server. */
    void (*unload)(struct stored_queue *stored);
};

/* What a store may tell or ask about the broker as a whole: storage_journal.c. */

/* NULL when the store closes. */
void storage_set_store(struct journal *journal, struct store *store);

struct clock *storage_clock(const struct journal *journal);
struct meter *storage_meter(const struct journal *journal);
bool storage_broker_is_stopping(const struct journal *journal);

/* Whether any durable queue has a consumer. */
bool storage_has_consumers(const struct journal *journal);

/* While a store is stalled, publishers to its queues are blocked. So are deliveries from them,
 * since their acks could not be saved. */
void storage_set_stalled(struct journal *journal, bool is_stalled);

/* For health checks and metrics. */
struct ticking {
    bool is_scheduler_stalled; /* pg_cron or pg_timetable should tick, and does not */
    bool is_blocked;           /* nobody can tick, so shared queues deliver nothing new */
};

void storage_set_ticking(struct journal *journal, struct ticking ticking);

/* Gives up `change`. `failure` is NULL if it is committed, and otherwise says why it is not known
 * to be. */
void storage_complete(struct journal *journal, struct change *change, const char *failure);

/* The change waits for something slow, so its weight is no longer to hold back publishers to other
 * queues. If it `is_blocked`, it has waited so long that its queues' publishers are told. */
void storage_note_slow(struct journal *journal, struct change *change, bool is_blocked);

/* Whether the change with that ticket is complete. */
bool storage_is_complete(const struct journal *journal, uint64_t ticket);

/* For the metrics. */
void storage_note_commit(struct journal *journal, double seconds, size_t messages);
void storage_note_lost(struct journal *journal, int64_t messages);

/* Routes a message that is due, and submits a CHANGE_RELEASE joined to its appends. False if its
 * queues have no room for it now. */
bool storage_release_delayed(struct journal *journal, const struct delayed_message *delayed);

/* The version is 0 while the broker has no document that can be trusted. */
int64_t storage_configuration_version(const struct journal *journal);
void storage_apply_configuration(struct journal *journal, struct bytes document);

/* Loading vhosts: storage_vhost.c. A definition in a vhost that the broker lacks is passed over. */

/* It takes no clients before storage_open_vhosts. */
void storage_load_vhost(struct journal *journal, struct bytes name);

/* False if the broker cannot make sense of it. */
bool storage_load_exchange(struct journal *journal, struct bytes vhost,
                           const struct exchange_record *record);

/* The queue to attach, or NULL. */
struct queue *storage_load_queue(struct journal *journal, struct bytes vhost,
                                 const struct queue_record *record);

/* `recorded` is the last message TTL that the store has for a loaded queue, or NO_TTL. Returns the
 * queue's present one. If they differ, a CHANGE_SET_TTL follows once the vhost is open. */
int64_t storage_load_ttl(struct queue *queue, int64_t recorded);

/* The store has settings of deduplication for a loaded queue. */
void storage_load_deduplication(struct queue *queue);
void storage_load_binding(struct journal *journal, struct bytes vhost,
                          const struct binding_record *record);

/* One message of an exchange's history, after those with lower numbers. Borrows `message`, which is
 * NULL if it is damaged. */
void storage_load_history(struct journal *journal, struct bytes vhost, struct bytes exchange,
                          int64_t number, struct message *message);
void storage_open_vhosts(struct journal *journal);

void storage_visit_vhosts(const struct journal *journal,
                          void (*visit)(struct bytes name, void *context), void *context);

/* One queue: storage_queue.c. Only storage_flow delivers. */

/* Takes a reference to the queue, which outlasts storage_detach, until storage_release. */
struct queue_options storage_attach(struct queue *queue, struct stored_queue *stored);
void storage_detach(struct queue *queue);
void storage_release(struct queue *queue);

/* NULL for a queue in memory, and for a durable one whose creation has not committed. */
struct stored_queue *storage_attached(const struct queue *queue);
bool storage_is_durable(const struct queue *queue);

/* Never 0. A queue that is declared again has the same. */
uint64_t storage_subject(const struct queue *queue);

/* Has the queue deliver now, or before the loop turn ends. The last also resumes the sessions that
 * wait for a read. */
void storage_flow(struct queue *queue);
void storage_schedule(struct queue *queue);
void storage_wake(struct queue *queue);

/* For the metrics and the health check. It is to be READS_WORK again before storage_detach. */
void storage_set_read_state(struct queue *queue, enum read_state state);

/* The size in bytes of the largest stored message that may be read into memory for the queue. */
size_t storage_largest_read(const struct queue *queue);

int64_t storage_ready_count(const struct queue *queue);
int64_t storage_unacked_count(const struct queue *queue);
uint8_t storage_level_of(const struct queue *queue, const struct message *message);

/* A level's backlog is its ready messages that are counted and not loaded. */
void storage_add_to_backlog(struct queue *queue, uint8_t level, struct tally more);
void storage_set_backlog(struct queue *queue, uint8_t level, struct tally backlog);

/* How many bytes of that backlog the queue would take now. */
size_t storage_room(const struct queue *queue, uint8_t level);

/* How many bytes are worth keeping in memory for the queue's readers. 0 if it has none. */
size_t storage_window(const struct queue *queue);

/* Makes an entry of the first message of the level's backlog. */
void storage_load(struct queue *queue, uint8_t level, struct stored_message message);

/* Adds a ready entry that is paged out. */
void storage_restore_entry(struct queue *queue, struct saved_entry saved);

/* Whether it waits for the body of an entry that is paged out. */
bool storage_needs_bodies(const struct queue *queue);

/* Pins the entries whose bodies are needed next, and returns their number. Pass each of them to
 * storage_page_in, or unpin it. */
size_t storage_choose_paged_out(struct queue *queue, struct entry **entries, size_t most);

/* Unpins the entry. With no message, the entry is dropped: the store has lost it. */
void storage_page_in(struct queue *queue, struct entry *entry, struct stored_message message);

/* Has save_soon called, unless a save is owed already. */
void storage_mark_unsaved(struct queue *queue);
void storage_note_saved(struct queue *queue);

/* Entries that are not settled, by level and then in order. NULL gives the first. */
struct entry *storage_next_entry(const struct queue *queue, const struct entry *entry);
struct saved_entry storage_entry(const struct entry *entry);

/* Entries for which this is not 0 are delivered in its order, ahead of all others. */
int64_t storage_return_number(const struct queue *queue, const struct entry *entry);

/* What tells whose turn it is, in a queue that mixes its priorities. Otherwise 0. */
int64_t storage_departures(const struct queue *queue);

/* As for qsort: by falling level, and then in order of delivery. */
int storage_compare_places(const struct entry *one, const struct entry *other);

/* A pinned entry is not freed when it is settled. */
void storage_pin(struct entry *entry);
void storage_unpin(struct queue *queue, struct entry *entry);
bool storage_is_purgeable(const struct entry *entry); /* ready, or a delayed retry */
bool storage_is_settled(const struct entry *entry);

/* For an entry that is being settled or removed: whether a consumer has finished it, and whether
 * its message stays in the queue, as a delayed retry or with the group. */
bool storage_is_consumed(const struct entry *entry);
bool storage_comes_back(const struct entry *entry);

/* The event has been copied, or has another address. */
void storage_set_event(struct entry *entry, struct event_key event);

/* A note of the store's own: saves leave the entry out, as its removal is being committed. */
void storage_set_removing(struct entry *entry, bool is_removing);
bool storage_is_removing(const struct entry *entry);

/* For the entry of a CHANGE_MOVE: why it is dead, or "" if it goes back to the group. */
const char *storage_move_reason(const struct entry *entry);

/* Streams. */

/* Called soon after storage_attach, and whenever the bounds change. It must not deliver. */
void storage_set_stream(struct queue *queue, struct stream_bounds bounds);

/* Delayed retries. */

/* How many of them only the store has. */
int64_t storage_stored_retries(const struct queue *queue);

/* As the queue is loaded. The first is due at `due`. */
void storage_restore_retries(struct queue *queue, struct tally retries, int64_t due);

/* For a CHANGE_RELEASE_RETRIES: how many the queue would take, each one that it gets, which is
 * paged out, and then when the first of the rest is due. */
size_t storage_retry_room(const struct queue *queue);
void storage_load_retry(struct queue *queue, struct saved_entry saved);
void storage_set_next_retry(struct queue *queue, int64_t due);

/* Receipts: storage_receipts.c. */

/* As a queue that has given receipts is loaded. */
void storage_follow_receipts(struct queue *queue);

/* A check that fails is begun again. The first to end has set the key. `held` are the ids that it
 * could not revoke, since an open transaction has booked them. */
struct receipt_check storage_begin_receipt_check(struct queue *queue);
void storage_set_receipt_key(struct queue *queue, const struct receipt_key *key);
void storage_end_receipt_check(struct queue *queue, const struct range_set *held);

/* The queue settles these messages, now or as they are loaded. It forgets them at a rotation, after
 * which those that still matter are added again. */
void storage_add_booked(struct queue *queue, const struct range_set *ids);
void storage_forget_booked(struct queue *queue);

/* Shared queues. */

/* Whether a consumer waits for messages that only a new batch can bring. */
bool storage_wants_batch(struct queue *queue);

/* Has all that is ready go to the group, as the queue becomes shared. */
void storage_hand_back_backlog(struct queue *queue);
bool storage_is_handing_back(const struct queue *queue);

/* How many events the group has not handed out. */
void storage_set_unclaimed(struct queue *queue, int64_t count);

/* Actions: storage_action.c and storage_request.c. */

/* For each try at a CHANGE_ACT. The action forgets what an earlier try offered. */
struct action_options storage_begin_action(struct action *action);

/* For the source's messages, in order of delivery. Returns whether this one leaves. */
bool storage_offer(struct action *action, const struct offer *offer);

/* Gives the next message to insert, with a reference to it. False if there is none for now. */
bool storage_next_addition(struct action *action, struct addition *addition);

/* At the end: why it must not commit, or NULL; and a new object that says what it did. */
const char *storage_action_obstacle(const struct action *action);
json_t *storage_action_report(const struct action *action);

/* Does nothing if that request is under way. Borrows `record`. */
void storage_start_request(struct queue *queue, const struct request_record *record);
