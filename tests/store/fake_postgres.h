/* The real store on connections that lead to fake_tables.c. A request is answered in the loop turn
 * in which it was sent, unless its connection is held. */
#pragma once

#include "fixture.h"
#include "store/fake_tables.h"
#include "store/postgres_store.h"

/* As CONVERSATION, on this store. */
#define STORE_CONVERSATION(name) CONVERSATION_ON(&store_on_fake_postgres, name)

/* The store has two extra lanes. Their connections go by the roles that follow the others'. */
#define ROLE_EXTRA_WRITER ROLE_HEARTBEAT
#define ROLE_SECOND_EXTRA_WRITER ROLE_COUNT

extern const struct fixture_store store_on_fake_postgres;

struct postgres_store *store_under_test(void);

/* Each of these then lets the broker run. */
void hold_requests(enum role role, bool is_held);

/* The oldest request of a held connection commits, or is rolled back. */
void answer_request(enum role role);
void fail_request(enum role role, enum failure_kind kind);

/* If `commits`, the oldest request does, and only its reply is lost. */
void lose_connection(enum role role, bool commits);
void restore_connection(enum role role);

/* A lost connection comes back to a database that no longer lists the server. */
void refuse_connection(enum role role);

/* The statements of the oldest request that waits, with spaces between them. */
const char *waiting_request(enum role role);

bool is_connected(enum role role);

/* Whether a connection that the store opens comes up, as it does at first. */
void admit_connections(bool are_admitted);

/* Whether the store has opened it, and has not closed it since. */
bool is_opened(enum role role);

/* Inserting into that queue, or creating it, now meets a lock. The retry lane waits for it, until
 * answer_request has its wait time out. NULL unlocks. */
void lock_queue(const char *name);

/* For lock_queue: releasing a delayed message meets the lock. */
#define DELAYED_TABLE "pgque_amqp.delayed"

/* From now on each transaction that inserts this body fails for good. */
void refuse_body(const char *body);

/* For each transaction with inserts since the last call, their number, and "!" if it failed. */
const char *insert_history(void);
