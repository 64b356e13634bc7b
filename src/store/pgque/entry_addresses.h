/* Gives paged-out entries the addresses that they lack: after a start, after a copy, or as they
 * came straight from a publisher. One search of their transactions then serves them all. */
#pragma once

#include "store/pgque/stored_queue.h"

/* Call it for each entry whose event a statement has to reach. */
void entry_addresses_note_use(struct stored_queue *stored, struct saved_entry entry);

/* Whether some had to be searched for, so that the rest should be located. */
bool entry_addresses_are_wanted(const struct stored_queue *stored);

/* Adds the parameters of the statement `locate`, and returns the number of entries. If they are too
 * few to be worth it, it adds nothing and returns 0. */
size_t entry_addresses_ask(struct stored_queue *stored, struct parameters *parameters);

/* Takes that statement's result. */
void entry_addresses_set(struct stored_queue *stored, struct bytes locations);

/* The rows have moved. */
void entry_addresses_forget(struct stored_queue *stored);
