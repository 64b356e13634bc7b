/* The questions that a change puts to the store about a message's keys. The store answers them in
 * the change's own transaction, and leaves out what they show to be a duplicate. */
#pragma once

#include "broker/deduplication.h"

struct queue;

/* The letters are those of pgque_amqp._check_keys. */
enum key_action {
    KEY_NOT_FOR_STORE,
    KEY_TAKE = 't', /* records it, unless it is a duplicate */
    KEY_LOOK_UP = 'l',
    KEY_FORGET = 'f',
    KEY_FORGET_ALL = 'a', /* the headers' keys */
};

enum key_verdict { KEY_UNDECIDED, KEY_NEW, KEY_DUPLICATE };

struct key_check {
    struct message_key key;
    struct bytes name;        /* of its queue or exchange */
    struct queue *queue;      /* or NULL */
    struct key_check *parent; /* of the exchange that the message passes before, or NULL */
    enum key_action action;
    enum key_verdict verdict; /* the store sets it, unless the action is KEY_NOT_FOR_STORE */

    /* The broker's own. */
    bool is_stored;
    bool is_taken;   /* by some queue or delay */
    bool is_refused; /* by some length limit, so that a resend has to pass */
    bool is_pending; /* in a cache */
};

struct key_checks {
    struct bytes vhost;
    int64_t token; /* the store's: it marks the records of this change, in each try */

    /* For each of the change's queues, or for its delay: the last check on the way there, or NULL.
     * It may belong to an earlier change of the same unit. */
    struct key_check **conditions;
    size_t count;
    struct key_check items[]; /* each after its parent */
};

/* Whether neither it nor one before it has found a duplicate so far. Accepts NULL. */
static inline bool key_check_passes(const struct key_check *check)
{
    while (check && check->verdict != KEY_DUPLICATE)
        check = check->parent;
    return !check;
}

/* Whether the store is yet to decide on it, or on one before it. Accepts NULL. */
static inline bool key_check_awaits_store(const struct key_check *check)
{
    while (check && !(check->is_stored && check->verdict == KEY_UNDECIDED))
        check = check->parent;
    return check != NULL;
}
