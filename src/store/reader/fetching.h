/* Requests for entries that are paged out. Each gives the connection that it took, or NULL if there
 * is nothing to ask. */
#pragma once

#include "store/reader/page_request.h"

struct pg_connection *fetch_bodies(struct page_request request);
struct pg_connection *fetch_addresses(struct page_request request);
