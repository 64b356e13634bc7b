/* What an action did, and which messages it left. */
#pragma once

#include "broker/action/state.h"

void report_note_found(struct action *action, int64_t id);
void report_note_left(struct choice *choice, enum left_reason reason, int64_t id);

/* A new object, as action_done_fn describes it. */
json_t *report_to_json(const struct action *action);
