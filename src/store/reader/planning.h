/* Cuts a backlog's next slice, and finds where its events lie: as pages with ranges of blocks if no
 * other level is on disk, and otherwise one by one, in a search that serves all levels. */
#pragma once

#include "store/reader/page_request.h"

/* Takes the next step towards a plan for the request's level, whose pages are to fit into `room`.
 * Returns the connection that it took, or NULL once the level has a plan or nothing on disk.
 * `is_for_head` says that only the first page is likely to be read. */
struct pg_connection *plan_level(struct page_request request, size_t room, bool is_for_head);
