/* The broker's side of a message's checks, from its route to the commit. What is in memory is
 * decided here, and the rest by the store. */
#pragma once

#include "broker/exchange/route.h"
#include "broker/session/session.h"

bool route_deduplicates(const struct route *route);

/* With no items or conditions filled in. */
struct key_checks *key_checks_allocate(const struct vhost *vhost, size_t items, size_t conditions);

/* Its conditions are those of the route's queues, and then of its delayers. The duplicates that the
 * caches or `known` show have their verdict. `known` may be NULL. */
struct key_checks *key_checks_create(const struct vhost *vhost, const struct route *route,
                                     const struct message *message, const struct known_keys *known);

/* The message goes where `condition` leads, or a length limit refuses it there. Both accept NULL.
 */
void key_check_take(struct key_check *condition);
void key_check_refuse(struct key_check *condition);

/* For a queue in memory that is about to get the message. False if it is a duplicate. */
bool key_check_admit(struct key_check *condition);

/* Once it is known who takes the message: says what the store is to do, and has the exchanges in
 * memory remember it. `known` may be NULL. */
void key_checks_prepare(const struct vhost *vhost, struct key_checks *checks,
                        struct known_keys *known);

/* Counts the duplicates, and frees `checks`. */
void key_checks_complete(struct broker *broker, struct key_checks *checks, bool committed);
void key_checks_free(struct key_checks *checks);

/* Whether an exchange in memory has the key from a publish that may yet fail. */
bool route_awaits_key(const struct vhost *vhost, const struct route *route);
