/* A shovel's consumer: when it runs, what it acks, and how the queue is counted. */
#pragma once

#include "shovel/state.h"

void source_take_turn(struct shovel *shovel);

/* Whether the limit is reached, with every message acked. */
bool source_is_finished(const struct shovel *shovel);
