/* What the store's statements do, in memory, for queues of which only one may leave mode `own`.
 * Each request takes effect at once, and all share one sequence. An event has the level 1 if its
 * body starts with "!", and otherwise 0. */
#pragma once

#include "store/pg/values.h"

enum { FIRST_TXID = 100, LOCK_CAPACITY = 6400 };

struct fake_statement {
    char name[32];
    int count;
    struct bytes values[MAX_PARAMETERS]; /* each has a NUL after it */
};

void tables_init(void);
void tables_free(void);

PGresult *tables_run(const struct fake_statement *statement);

/* Around each request. The id is 0 for a transaction that has none yet. A snapshot shows each that
 * has paused as finished, which the store must not believe of its own. */
void tables_resume(int64_t txid);
int64_t tables_pause(void);
void tables_note_aborted(int64_t txid);

/* How many events the statement inserts, and whether one of them has that body. */
size_t statement_events(const struct fake_statement *statement);
bool statement_inserts(const struct fake_statement *statement, const char *body);

/* As the release of a delayed message does whose row has gone, unless it is a repeat. */
bool statement_fails(const struct fake_statement *statement);

/* Commits an event to "orders" as pgque.send does. */
void sql_send(const char *body);
void sql_cancel_delayed(void);

/* The queue's bodies, in order and each up to any "_", with spaces between them. Lasts until the
 * next call. */
const char *stored_bodies(const char *queue);

/* The cursor's. */
const char *stored_mode(void);

/* What the statement `resume` answers from now on. */
void tables_set_verdict(const char *verdict);
