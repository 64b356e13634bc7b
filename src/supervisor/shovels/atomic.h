/* Does the work of shovel/shovel.h between two vhosts of this server that share a database, or
 * within one, so that each message moves exactly once: see tx_move. All that arrived during one
 * commit forms the next. */
#pragma once

#include "shovel/shovel.h"

struct atomic_shovel;

/* Borrows all that `settings` points to. Both clients must dial with local_transport_dial_here. The
 * ack mode makes no difference, `route` must skip nothing, and no hook may free it. */
struct atomic_shovel *atomic_shovel_create(const struct shovel_settings *settings);

/* Accepts NULL. */
void atomic_shovel_free(struct atomic_shovel *shovel);

void atomic_shovel_stop(struct atomic_shovel *shovel);
struct shovel_status atomic_shovel_status(const struct atomic_shovel *shovel);
