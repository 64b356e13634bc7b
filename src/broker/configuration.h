/* What operators set, as opposed to what clients declare. It is a JSON document in the shape of
 * RabbitMQ's definitions. The store holds the truth: an edit takes effect when the store has
 * committed it and hands back the whole document. */
#pragma once

#include "base/log.h"
#include "broker/broker.h"
#include "codec/json.h"

/* Has the store apply `edits`, which it takes over: {"put": DOCUMENT, "delete": DOCUMENT}, of which
 * the second needs only the names. What is put must have been checked. */
void configuration_edit(struct broker *broker, json_t *edits, struct waiter *waiter);

/* For the store. */
void configuration_apply(struct broker *broker, struct bytes document);

/* The items of one kind, such as "policies". Borrowed until the next loop turn. */
json_t *configuration_list(const struct broker *broker, const char *kind);

/* Borrowed likewise, or NULL. The list of vhosts is in the order of their names' bytes. */
json_t *configuration_vhost(const struct broker *broker, struct bytes name);
