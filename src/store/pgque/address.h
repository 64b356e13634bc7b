/* Where an event's row was last seen: the low 16 bits of its table's oid, and then its ctid. The
 * only index is on the transaction, so without this, each use of an event searches all of that. */
#pragma once

#include "broker/storage.h"
#include "store/pg/values.h"

/* Reads two columns: a table's oid and a ctid. */
uint64_t row_address(struct row *row);

/* All zero is an empty list. */
struct address_list {
    struct array tags;
    struct array row_ids;
};

void address_list_add(struct address_list *list, uint64_t address);

/* Adds two arrays, and takes over the list. */
void parameter_addresses(struct parameters *parameters, struct address_list *list);

/* Events as statements take them. All zero is an empty list. */
struct key_list {
    struct range_set txid_set;
    struct array txids;
    struct array ids;
    struct address_list addresses;
};

void key_list_add(struct key_list *list, struct event_key key);

/* Adds the set of transactions and two arrays. Takes over all of the list but its addresses. */
void parameter_keys(struct parameters *parameters, struct key_list *list);

struct location {
    struct event_key event;
    uint32_t weight; /* as in a page */
};

/* `locations` is a column made with _location_sql. */
size_t location_count(struct bytes locations);
struct location location_at(struct bytes locations, size_t index);
