/* What the requests of paging.c, planning.c and fetching.c have in common. */
#pragma once

#include "store/pgque/stored_queue.h"
#include "store/reader/read_connections.h"

enum { SLICE_EVENTS = 16384 };

typedef void page_request_done_fn(struct stored_queue *stored, const struct failure *failure);

struct page_request {
    struct stored_queue *stored;
    const struct read_connections *connections;
    bool may_be_long;
    page_request_done_fn *done;
    uint64_t generation;
    uint64_t store_generation;
    void (*apply)(struct page_request *request, const PGresult *result);
    uint8_t level;
    size_t pages;   /* to plan at most, or being read */
    int64_t events; /* to locate at most, or being read */

    /* The request owns the rest. */
    struct entry **entries;
    struct event_key *keys; /* as the entries had them; they may be copied forward meanwhile */
    size_t entry_count;
    struct range_set txids; /* being searched, for the events of these `levels` */
    uint8_t *levels;
    size_t level_count;
};

/* Sends a copy of `model`, and returns the connection that it took. `apply` runs after `done`,
 * unless the request has failed or become void. */
struct pg_connection *page_request_send(struct page_request model, const char *statement,
                                        struct parameters *parameters);

/* For a result whose last two columns are an address. */
uint64_t address_in(const PGresult *result, int index);
struct stored_message message_in(const struct stored_queue *stored, const PGresult *result,
                                 int index);
