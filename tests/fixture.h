/* A broker on a fake store and a fake clock, and clients that speak AMQP to it without sockets.
 * Conversations reach the broker's insides only through this file and fake_store.h. */
#pragma once

#include "base/buffer.h"
#include "base/list.h"
#include "fake_store.h"
#include "test.h"

enum { FIXTURE_MEMORY = 1 << 20, FIXTURE_MESSAGE_SIZE = 1 << 18, FIXTURE_TABLE_DEPTH = 8 };

struct test_client {
    struct list link;
    struct connection *connection;
    uint16_t channel;        /* the one that requests go to */
    struct buffer sent;      /* all that it has sent */
    struct buffer heard;     /* see transcript.h */
    struct buffer last_text; /* what `heard` last returned */
    struct buffer headers;   /* of the last message that it received */
    size_t body_left;
    bool at_start_of_body;
    bool redelivered;
};

/* A test with a new broker, and `client` logged in to it with channel 1 open. It fails if a client
 * has heard more than the test expected, or if the broker's count of memory does not return to 0.
 */
#define CONVERSATION(name) CONVERSATION_ON(&fake_store, name)
#define CONVERSATION_ON(store, name)                                                               \
    static void converse_##name(struct test_client *client);                                       \
    TEST(name)                                                                                     \
    {                                                                                              \
        fixture_run(store, converse_##name);                                                       \
    }                                                                                              \
    static void converse_##name(struct test_client *client)

struct journal;

struct fixture_store {
    void (*attach)(struct journal *journal);
    bool (*end_turn)(void); /* returns whether another turn is needed */
    void (*commit)(void);   /* all that is pending, and lets the broker run */
    void (*detach)(void);   /* after the vhost has gone */
};

extern const struct fixture_store fake_store;

void fixture_run(const struct fixture_store *chosen, void (*converse)(struct test_client *client));

/* Has the conversation's store commit. */
void fixture_commit(void);

/* Replaces the one policy, which applies to all queues, and lets the broker run. */
void fixture_set_policy(const char *definition);
void fixture_set_memory_limit(size_t limit);
struct stored_queue *fixture_stored_queue(const char *name);

/* For what no client can ask for over AMQP. NULL if there is none. */
struct queue *fixture_queue(const char *name);

/* At this moment, whatever the queue has still to do. */
int64_t fixture_ready_count(const char *name);

/* A connection on which nothing has been said. The fixture frees it, unless `disconnect` has. */
struct test_client *connect_silently(void);
void disconnect(struct test_client *client);
bool is_dropped(const struct test_client *client);

/* Each of these ends with run_until_idle. */
void send_bytes(struct test_client *client, struct bytes input);
void pass_time(int64_t milliseconds);

/* Runs loop turns until the broker waits for a client, a commit or the clock. */
void run_until_idle(void);

int64_t fixture_time(void);

/* While turns are held, only run_turn runs one. It returns whether the broker has more to do. */
void hold_turns(bool held);
bool run_turn(void);

size_t memory_used(void);
