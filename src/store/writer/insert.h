/* The statements that insert one queue's messages in one transaction. */
#pragma once

#include "store/writer/prepared_insert.h"

/* All zero is an empty one. */
struct insert {
    struct message **messages; /* borrowed from their changes */
    size_t count;
    size_t capacity;
    size_t sent; /* of the messages */
    size_t statements;
    bool is_hidden; /* from SQL subscribers */
    bool is_alone;  /* its transaction adds no other events to the queue */
};

/* Where a transaction has put its large messages, so that each is sent to PostgreSQL once. All zero
 * is none. */
struct sent_messages {
    struct map by_address;
    size_t bytes; /* of all that it has sent */
};

void sent_messages_free(struct sent_messages *sent);

/* Where and when a transaction is sent. */
struct write_target {
    struct pg_connection *connection;
    struct prepared_inserts *prepared;
    int64_t time;
    int64_t budget; /* about how many more bytes to send in this request */
    struct sent_messages *sent;
    bool has_begun; /* explicitly, so that the transaction can span requests */
};

void insert_add(struct insert *insert, struct message *message);
void insert_free(struct insert *insert);

/* Tells `prepared` what statements it will send. */
void insert_announce(const struct insert *insert, struct stored_queue *stored,
                     struct prepared_inserts *prepared);

/* Unless `mark` is NULL, the first event bears it. Returns false if the target's budget ran out,
 * and then goes on at the next call. */
bool insert_send(struct insert *insert, struct stored_queue *stored, struct write_target *target,
                 const char *mark);

/* After the commit of `txid`, with the results from the insert's first on. */
void insert_apply(const struct insert *insert, struct stored_queue *stored, int64_t txid,
                  PGresult *const *results);
