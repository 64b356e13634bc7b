/* A shovel's publisher: how many messages it sends ahead, and what it does about refusals. */
#pragma once

#include "shovel/state.h"

void target_take_turn(struct shovel *shovel);
