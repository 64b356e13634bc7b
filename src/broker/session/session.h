/* The broker's view of one channel. */
#pragma once

#include "base/ring.h"
#include "broker/session/client.h"
#include "broker/session/known_keys.h"

/* Confirms are gathered over a loop turn, to be sent as one. */
struct confirms {
    struct list link;
    bool enabled;
    bool last_was_nacked, last_was_returned;
    uint64_t last_tag;
    uint64_t in_store; /* publishes that wait for a commit */
    struct range_set tags_in_store;
    uint64_t run_end;
    uint64_t run_length;
};

struct tx {
    bool enabled;
    struct ring publishes;
    struct ring settled_tags; /* uint64_t */
    size_t weight;
    struct {
        struct session *source; /* holds a reference, from tx_move until the commit */
        size_t count;           /* of the messages that the last such commit moved */
        bool is_unroutable;     /* the one after those was; otherwise its queue was full */
    } move;
};

struct session {
    struct list link;
    struct client *client; /* NULL once closed */
    struct broker *broker;
    struct journal *journal;
    void *owner; /* the protocol layer's */
    uint32_t references;
    uint16_t number; /* of the channel */

    struct map consumers;
    struct list consumer_turns; /* the one served longest ago comes first */
    bool has_starved_consumer;  /* one was passed over for the session's or client's sake */
    uint16_t consumer_prefetch;
    uint16_t shared_prefetch;

    struct ring deliveries; /* struct unacked_delivery, by tag */
    size_t unacked;
    size_t unacked_by_consumers;
    uint64_t last_delivery_tag;
    uint64_t last_booked_tag; /* the highest that a receipt settled */
    struct timer ack_timer;
    struct queue *reply_queue; /* while it consumes direct replies */

    struct confirms confirms;
    struct tx tx;
    struct known_keys known_keys;
    struct traffic *traffic;
    struct sample_log samples;
    size_t journal_weight; /* its part of the client's */

    struct list waiting;
    size_t open_changes;   /* its own, which its replies must come after */
    size_t open_deletions; /* among those; its publishes wait, to be routed without them */
    struct range_set awaited_tickets; /* others' changes, likewise */
    bool awaits_catching_up;
    bool retrying;        /* its current request has waited before */
    uint64_t stream_mark; /* the store's, while that request waits for offsets */
};

struct session *session_open(struct client *client, void *owner);

void session_release(struct session *session);

/* That of an open session's channel, which the caller frees. */
char *session_name(const struct session *session);

/* Whom events name as the cause of what it does. Accepts NULL, and one that is closed. */
struct bytes session_user_name(const struct session *session);

/* Counts for the open session, its vhost and the broker. */
void session_count(struct session *session, enum traffic_kind kind, size_t count);

/* Makes the session's next reply wait for `ticket` too. */
void session_depend_on(struct session *session, uint64_t ticket);

static inline bool session_is_caught_up(const struct session *session)
{
    return session->open_changes == 0 &&
           range_set_least_shared(&session->awaited_tickets, &session->journal->open_tickets) ==
               RANGE_OPEN;
}

/* Call after each attempt at a request. */
static inline void session_set_retrying(struct session *session, bool retrying)
{
    session->retrying = retrying;
    if (!retrying)
        session->stream_mark = 0;
}

enum wait_for { WAIT_FOR_PROGRESS, WAIT_TO_CATCH_UP };

/* Has the session resumed once the broker makes progress, and if asked, once it is caught up. */
void session_wait(struct session *session, enum wait_for what);
