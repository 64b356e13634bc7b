/* Creates and destroys vhosts. */
#pragma once

#include "broker/vhost.h"

/* The type of the exchange of that name that the vhost comes with, or NULL. */
const struct exchange_type *standard_exchange_type(struct bytes vhost, struct bytes name);

/* Exchanges that clients have declared, in all vhosts. */
size_t declared_exchange_count(const struct broker *broker);

/* Comes with the default exchange and amq.*, which are not stored. */
struct vhost *vhost_create(struct journal *journal, struct bytes name);

/* Frees it and all in it, leaving the store as it is. It must have no clients. */
void vhost_destroy(struct vhost *vhost);

/* The same for a vhost that leaves this server while its store stays open. */
void vhost_unload(struct vhost *vhost);

/* Whether it has no client, and nothing that is in memory only. */
bool vhost_is_idle(const struct vhost *vhost);
