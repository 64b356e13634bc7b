/* Runs the links of the federated queues and exchanges in this server's vhosts. While no upstream
 * is defined it does not watch the broker. */
#pragma once

#include "federation/link.h"
#include "supervisor/supervisor.h"

struct federation;

/* It becomes one of the supervisor's services, which frees it and then clears `*handle`. */
void federation_create(struct supervisor *supervisor, struct federation **handle);

/* `federation` may be NULL, which has no links. `visit` must not change any. */
void federation_visit_links(const struct federation *federation,
                            void (*visit)(void *context, struct federation_link *link),
                            void *context);

/* Replaces the link by a new one, which goes on with its queue upstream. */
void federation_restart_link(struct federation *federation, struct federation_link *link);
