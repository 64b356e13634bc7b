/* The link of a federated exchange. Upstream it has a durable queue behind an internal exchange,
 * which has the downstream exchange's bindings.
 *
 * AMQP cannot list bindings, so those that went while the link was down cannot be unbound. Each
 * connection therefore fills a new internal exchange, and then deletes the last one. Their names
 * end in A and B by turns. All names are RabbitMQ's, so that either broker takes over the other's
 * link. */
#pragma once

#include "federation/link.h"

extern const struct link_kind exchange_link_kind;
