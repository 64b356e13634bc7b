/* AMQP transactions. Publishes are routed as they come, and take effect at the commit together with
 * the acks: in one transaction of the store, across all queues. */
#pragma once

#include "broker/exchange/route.h"
#include "broker/session/session.h"

struct outcome tx_select(struct session *session);

/* Takes a reference to `message`, and copies `route`. */
struct outcome tx_stage(struct session *session, const struct route *route, struct message *message,
                        bool mandatory);

/* The reply must wait until the session is caught up. */
struct outcome tx_commit(struct session *session);
struct outcome tx_rollback(struct session *session);

/* Has the next commit of `target` move messages from `source`, a transactional session of the same
 * journal: its deliveries up to `last_tag` are acked in the same transaction of the store. The
 * caller publishes one message on `target` for each, in their order. The commit stops before the
 * first that a queue would refuse, or that is mandatory and unroutable; the rest stay unacked. */
void tx_move(struct session *target, struct session *source, uint64_t last_tag);

/* For the source, once the target is closed. False if its `count` acks went into a commit. */
bool tx_abandon_move(struct session *source, size_t count);

/* Forgets the publishes of a session that is closing. */
void tx_discard(struct session *session);
