/* An action, as the files of this folder share it. */
#pragma once

#include "base/range_set.h"
#include "broker/action/verb.h"
#include "broker/queue/walk.h"

enum action_phase {
    PHASE_WAITING,    /* for earlier actions on the source, and for the store */
    PHASE_COUNTING,   /* what SQL has sent to the source and the target */
    PHASE_SCANNING,   /* a source in memory */
    PHASE_STORING,    /* the store has its change */
    PHASE_SETTLING,   /* it has happened, and the queues in memory follow */
    PHASE_RECOUNTING, /* the targets, so that their depths are right when it ends */
};

/* Why a message that was asked for stays where it is. */
enum left_reason {
    LEFT_UNACKED,
    LEFT_NOT_FOUND,
    LEFT_NO_ROOM,
    LEFT_NO_DEATH,
    LEFT_QUEUE_GONE,
    LEFT_REASON_COUNT
};

struct left_messages {
    int64_t count;
    json_t *ids; /* the first of them; NULL for none */
};

struct action_target {
    struct queue *queue;
    struct tally added; /* its share of queue->actions.arriving */
    bool is_full;       /* so no later message may overtake the one that did not fit */
    bool is_limited;    /* it counts in queue->actions.filling */
    struct count_mark mark;
};

/* What an action has chosen. It starts over if the store has to read its source again. */
struct choice {
    int64_t count;
    struct left_messages left[LEFT_REASON_COUNT];
    bool *is_found;        /* for each id of the filter */
    struct ring entries;   /* struct entry *, pinned: those of the source that leave */
    struct tally retries;  /* that leave, and that only the store has */
    struct ring targets;   /* struct action_target */
    struct ring for_store; /* struct addition */
    size_t given;          /* how many of those the store has taken */
    struct ring for_memory;
    struct range_set replayed; /* the ids of the originals */
};

/* See unclaimed.h. */
struct unclaimed {
    struct unclaimed **asker; /* of a question under way, which may outlast the action */
    json_t *tallies;          /* [count, bytes] by each queue's name */
    char *failure;
};

struct action {
    struct list link; /* in broker->actions */
    enum action_verb verb;
    struct queue *source;
    struct queue *target; /* NULL unless it was named */
    struct message_filter filter;
    bool reaches_subscribers;
    char *request;
    action_done_fn *done;
    void *context;

    enum action_phase phase;
    int64_t deadline; /* of a phase that only waits */
    struct timer timer;
    struct waiter waiter;
    struct count_mark source_mark;
    struct count_mark target_mark;
    struct unclaimed unclaimed;
    struct walk walk; /* of a source in memory */
    int64_t next_id;  /* messages from this one on came after the walk began */
    struct choice choice;
};
