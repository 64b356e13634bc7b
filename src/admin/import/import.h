/* Applies a reviewed definitions document in three steps: its plan and new vhosts are committed;
 * the topology is declared; and the rest of the configuration is committed as the plan is removed.
 * So no user, policy or shovel acts on a part of an import, and only topology ever has to be
 * undone. */
#pragma once

#include "admin/import/plan.h"

/* Takes over `plan`. */
void import_apply(struct call *call, json_t *plan);

/* Goes on from the second step, with the plan that is the call's body. */
void import_resume(struct call *call);
