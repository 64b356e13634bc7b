/* Makes changes, and hands them to the store. */
#pragma once

#include "broker/queue/entry.h"
#include "broker/session/session.h"

/* Takes a reference to each of `queues`. */
struct change *change_create(enum change_kind kind, struct queue *const *queues, size_t count);

/* Copies `values`. */
void change_set_values(struct change *change, const struct bytes *values, size_t count);

/* Settles a LEAVING entry once it commits. */
struct change *change_to_remove(enum change_kind kind, struct queue *queue, struct entry *entry);

/* Those of `queues` that are in memory get the message only once the commit is done. */
struct change *change_to_append(struct message *message, struct queue *const *queues, size_t count);

/* The change that makes `message` wait at the exchange. */
struct change *change_to_delay(const struct vhost *vhost, struct bytes exchange_name,
                               struct message *message, int64_t delay);

/* Hands `change` to the store. `session`, if given, waits for it before its next reply. */
void journal_submit(struct journal *journal, struct change *change, struct session *session);

/* As storage_note_slow says. A change is slow before it is blocked. */
void journal_note_slow(struct journal *journal, struct change *change);
void journal_note_blocked(struct change *change);

/* Takes a change that has completed out of all counts. */
void journal_withdraw(struct journal *journal, const struct change *change);

/* Whether `session`, or with NULL the broker itself, may add a change to these queues without
 * outrunning the store. `message` may be NULL. Slow changes have a budget of their own, so that
 * they cannot use up that of the others. */
bool journal_has_room(const struct journal *journal, const struct session *session,
                      struct queue *const *queues, size_t count, const struct message *message);
