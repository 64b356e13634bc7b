/* Deletes queues, exchanges and bindings, with the auto-delete exchanges that this leaves unused.
 * What is not stored goes at once. What is stored is only marked, and goes when the deletion has
 * committed, so a failure has nothing to put back. `session` may be NULL; its reply waits for all.
 */
#pragma once

#include "broker/exchange/binding.h"
#include "broker/queue/queue.h"
#include "broker/session/session.h"

/* Unacked entries stay with their sessions, which keep the queue's memory alive. */
void queue_delete(struct queue *queue, struct session *session);
void exchange_delete(struct exchange *exchange, struct session *session);
void binding_delete(struct binding *binding, struct session *session);

/* Whether it goes just now if it is auto-delete and falls out of use. When the server closes a
 * vhost's clients, what a restart would keep is kept. */
bool target_auto_deletes(struct target *target);

/* For an auto-delete queue whose last consumer has left. Tries again after a failure. */
void queue_abandon(struct queue *queue);

/* Closes its connections, refuses new ones, and marks all that it has in the store. Those changes
 * are joined to the one that the caller must submit next, which deletes the vhost itself. */
void vhost_begin_deletion(struct vhost *vhost);

/* Takes it out of memory only: the store does not have it, or no longer. */
void target_remove(struct target *target, struct session *session);
void binding_remove(struct binding *binding, struct session *session);

/* Clears the mark. If nobody had asked for the deletion, it is logged and tried again later. */
void target_keep(struct target *target, const char *failure);

/* Of a change that is not complete and may create, purge or delete the target; otherwise 0. */
uint64_t target_open_ticket(struct target *target);
