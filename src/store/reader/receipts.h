/* Checks the receipts of all queues that have them, in one request at a time: revokes those that
 * the broker names, and reads what consumers have booked since the last check. */
#pragma once

#include "store/pgque/stored_queue.h"

struct receipt_checks;

struct receipt_checks *receipt_checks_create(struct store_context *context,
                                             struct pg_connection *connection);
void receipt_checks_destroy(struct receipt_checks *checks);

/* Has a check made soon. The queue is in all later ones too, until it is closed. */
void receipt_checks_add(struct receipt_checks *checks, struct stored_queue *stored);

/* Sends a check if one is wanted, or if others have committed since the last. */
void receipt_checks_flush(struct receipt_checks *checks);
