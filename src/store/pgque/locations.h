/* Where the events of one level's backlog lie. The levels of a queue share their transactions, so
 * a search for one level also finds the others' events, and those are kept here until their turn.
 * None of this is saved: what is dropped is searched for again. */
#pragma once

#include "base/ring.h"
#include "store/pgque/address.h"

/* All zero is an empty one. Others only read it. */
struct locations {
    struct range_set txids; /* those whose unread events are all in `chunks` */
    struct ring chunks;     /* a pointer for each search that found some */
    struct chunk *plan;     /* all that is left of the slice, in order of id; or NULL */
    size_t passed;          /* how many of the plan have been read */
    size_t bytes;           /* of memory */
};

/* `found` has all the level's events in `txids`, none of which is here yet. Others are left out. */
void locations_add(struct locations *locations, struct meter *meter, const struct range_set *txids,
                   struct bytes found);

/* Makes a plan of the events after `after_id` in `slice`, all of which must be here. */
void locations_plan(struct locations *locations, struct meter *meter, const struct range_set *slice,
                    int64_t after_id);

/* Adds the plan's next events, as many as fit into `most` but at least one, and returns their
 * number and weight. Events with the same id stay together. */
struct tally locations_next(const struct locations *locations, struct tally most,
                            struct address_list *addresses, int64_t *last_id);

/* Passes the plan's events up to that id. Returns whether that has ended a plan. */
bool locations_pass(struct locations *locations, struct meter *meter, int64_t last_id);

/* Drops all but the plan and the earliest chunk. */
void locations_trim(struct locations *locations, struct meter *meter);
void locations_clear(struct locations *locations, struct meter *meter);
