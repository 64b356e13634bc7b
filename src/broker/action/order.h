/* Reads and checks what an action is asked to do. */
#pragma once

#include "broker/action/state.h"

/* Sets the action's filter, which is to be freed after a refusal too, and its target. */
struct outcome order_read(struct action *action, json_t *body);
