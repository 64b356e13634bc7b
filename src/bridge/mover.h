/* The shovel of one queue or exchange of a bridge: its setup, where it publishes, and its log. */
#pragma once

#include "bridge/peer.h"
#include "shovel/shovel.h"

struct mover {
    const struct bridge_settings *settings;
    const struct subject *subject;
    struct peer *source, *target;
    struct shovel *shovel;
    char own_name[MOST_NAME_BYTES + 1]; /* of the source's queue or the target's fanout */
    bool has_fanout;                    /* on the target's present channel */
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

/* Deletes what it has declared at the target, if that can be reached. */
void mover_clean_up(struct mover *mover);
void mover_report(const struct mover *mover);
void mover_free(struct mover *mover);
