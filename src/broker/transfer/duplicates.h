/* Changes that are only about keys. A length limit must not refuse a duplicate, so a publisher that
 * meets one asks the store first, and waits for the answer. */
#pragma once

#include "broker/transfer/key_checks.h"

/* Submits the question, if the store has any of the message's keys to look up. The answer is in
 * session->known_keys once that has no open question. */
void duplicates_ask(struct session *session, const struct route *route,
                    const struct message *message);
void duplicates_complete_question(const struct change *change, bool committed);

/* NULL unless the session has asked. Accepts NULL. */
static inline struct known_keys *duplicates_known_to(struct session *session)
{
    return session && session->known_keys.is_asked ? &session->known_keys : NULL;
}

/* The change that forgets what queue/settled_keys.h has collected, or NULL. */
struct change *change_to_forget_keys(struct queue *queue);
void duplicates_forget_settled(struct queue *queue);

/* If it failed, all of the queue's keys are forgotten with the next. */
void duplicates_complete_forgetting(const struct change *change, bool committed);
