/* Records durable topology in the store, and notes each change's ticket in what it concerns. */
#pragma once

#include "broker/exchange/binding.h"
#include "broker/queue/queue.h"

/* A change's values start with the vhost and its subject's name. A binding's go on. */
enum { VALUE_VHOST, VALUE_NAME, VALUE_TO_EXCHANGE, VALUE_DESTINATION, VALUE_KEY, VALUE_ARGUMENTS };

bool target_is_stored(struct target *target);
bool binding_is_stored(const struct binding *binding);
bool change_is_deletion(const struct change *change);

/* These do nothing for what is not stored. */
void catalog_create_queue(struct queue *queue, struct session *session);
void catalog_create_exchange(struct exchange *exchange, struct session *session);
void catalog_create_binding(struct binding *binding, struct session *session);

/* These are for what is stored. The store deletes a target's bindings with it. The change that is
 * returned has been submitted, and lasts for this loop turn at least. */
struct change *catalog_delete_target(struct target *target, struct session *session);
void catalog_delete_binding(struct binding *binding, struct session *session);

/* Tells the store of a message TTL or a deduplication that it does not have yet. For a vhost that
 * is not ready, that is left to whoever opens it. A change that fails is made again. */
void catalog_update_settings(struct queue *queue);
void catalog_complete_setting(const struct change *change, bool committed);
