/* Reads and checks what an action is asked to do. */
#pragma once

#include "broker/action/state.h"

/* Sets the action's filter, which is to be freed after a refusal too, and its target. */
struct outcome order_read(struct action *action, json_t *body);

/* Reads the filter that `body` has at its top level, beside `own_keys`, or under `filter`. The
 * rest is as for message_filter_parse. */
bool order_read_filter(struct message_filter *filter, json_t *body, const char *const *own_keys,
                       struct problem *problem);
