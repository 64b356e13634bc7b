/* Goes through the messages of a queue in memory, by priority and then in order of arrival. The
 * queue may change between any two steps. */
#pragma once

#include "broker/message_filter.h"
#include "broker/queue/entry.h"

struct walk {
    struct queue *queue; /* must outlast the walk */
    int level;
    int64_t last_id;    /* on this level, or 0 */
    struct entry *hint; /* pinned; the last one looked at */
};

enum walk_step {
    WALK_MESSAGE,
    WALK_BUSY,  /* it has not found its place yet */
    WALK_WAITS, /* for a purge to be cleared up */
    WALK_END
};

/* Starts after the message with that id, which may be gone, or with 0 at the head. */
void walk_start(struct walk *walk, struct queue *queue, int64_t after);
void walk_end(struct walk *walk);

/* Takes constant time. The message lasts until the broker next runs. */
enum walk_step walk_next(struct walk *walk, struct listed_message *listed);
