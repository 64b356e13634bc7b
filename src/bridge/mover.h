/* The shovel of one queue or exchange of a bridge: its setup, where it publishes, and its log. */
#pragma once

#include "bridge/peer.h"
#include "bridge/queue_path.h"
#include "bridge/stream/copy.h"

struct mover {
    const struct bridge_settings *settings;
    const struct subject *subject;
    struct peer *source, *target;
    struct shovel *shovel;
    struct stream_copy *copy; /* takes the shovel's place once the queue proves to be a stream */
    struct queue_path path;
    char own_name[MOST_NAME_BYTES + 1]; /* of the source's queue or the target's fanout */
    bool is_stopping;
    bool has_told_of_following;
    bool has_told_of_overtaking;
    int64_t warn_at;
};

/* The two arguments of a "%s %s". */
#define PRINT_SUBJECT(mover)                                                                       \
    (mover)->subject->is_exchange ? "exchange" : "queue", (mover)->subject->name

/* Borrows all. A failure that waiting would not mend goes to peer_fail, and stops the shovel. */
struct mover *mover_create(const struct bridge_settings *settings, const struct subject *subject,
                           struct peer *source, struct peer *target);

/* For a stream, `ready` is about how many messages have still to be copied; `copy` tells more. */
struct shovel_status mover_status(const struct mover *mover);

/* As shovel_stop. It has stopped when none is in flight. */
void mover_stop(struct mover *mover);

/* Deletes what it has declared at the target, if that can be reached. */
void mover_clean_up(struct mover *mover);
void mover_report(const struct mover *mover);
void mover_free(struct mover *mover);
