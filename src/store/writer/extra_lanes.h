/* More backends for publishes, while one is the limit and the work is of several queues. Their
 * connections are opened one at a time as lane_count.h asks for them, and closed when they are not
 * used. */
#pragma once

#include "store/writer/lane.h"

struct extra_lanes;

/* Borrows all. The connections are closed. */
struct extra_lanes *extra_lanes_create(struct lane_setup *setup, const struct lane *main,
                                       struct pg_connection *const *connections, size_t count);

/* The connections must be closed. */
void extra_lanes_destroy(struct extra_lanes *lanes);

/* For each transaction of the main lane, the large lane and these. */
void extra_lanes_note(struct extra_lanes *lanes, const struct lane_outcome *outcome);

/* Whether the main lane is to share its work with them. */
bool extra_lanes_are_used(const struct extra_lanes *lanes);

/* Goes on with their recoveries, and returns how many can start a transaction. */
size_t extra_lanes_advance(struct extra_lanes *lanes);

/* Starts those on large units that wait, and if `may_share` on ordinary ones. */
void extra_lanes_flush(struct extra_lanes *lanes, bool may_share);

/* Opens and closes connections, and so is not for a request's callback. Unless `may_connect`, they
 * give up theirs as soon as they can. */
void extra_lanes_fit_connections(struct extra_lanes *lanes, bool may_connect);

/* To be called when a connection may have come or gone. */
void extra_lanes_review_connections(struct extra_lanes *lanes);
