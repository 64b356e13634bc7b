/* Prepared inserts for the busiest queues. An ordinary insert has to find its table and be planned
 * each time, which costs more than writing a few events. A prepared one names one table. So one
 * statement checks all that a transaction will use, and prepares again any whose table is no longer
 * the current one. */
#pragma once

#include "store/pgque/stored_queue.h"

enum insert_form { INSERT_ONE, INSERT_MANY, INSERT_FORMS };

/* Those of one connection. */
struct prepared_inserts;

struct prepared_inserts *prepared_inserts_create(void);
void prepared_inserts_destroy(struct prepared_inserts *inserts);

/* After a transaction with inserts has failed, or the backend has changed. */
void prepared_inserts_forget(struct prepared_inserts *inserts);

/* No new ones are made until a transaction with inserts has committed. */
void prepared_inserts_suspend(struct prepared_inserts *inserts);

void insert_stats_create(struct stored_queue *stored);
void insert_stats_free(struct stored_queue *stored);

/* When the queue closes. */
void prepared_insert_drop(struct stored_queue *stored);

/* A transaction calls the rest in turn. */

/* For each insert that it will send. The queue gets a prepared one if it is worth that. */
void prepared_inserts_expect(struct prepared_inserts *inserts, struct stored_queue *stored,
                             enum insert_form form);

/* Once the transaction has its id. Returns whether it has sent a statement. */
bool prepared_inserts_check(const struct prepared_inserts *inserts,
                            struct pg_connection *connection);

/* The name of the statement for the queue's next insert, prepared for it or not. */
const char *insert_statement(const struct prepared_inserts *inserts,
                             const struct stored_queue *stored, enum insert_form form);

bool prepared_inserts_are_expected(const struct prepared_inserts *inserts);

/* Whether over an eighth of those that it expects have no table yet. */
bool prepared_inserts_are_new(const struct prepared_inserts *inserts);

/* After the commit, with the last result before the inserts'. */
void prepared_inserts_apply(struct prepared_inserts *inserts, const PGresult *result);
