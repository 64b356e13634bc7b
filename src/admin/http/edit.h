/* Calls that change the configuration. They are answered once every server has the change. */
#pragma once

#include "admin/http/call.h"

/* False after answering that the database cannot be changed now. */
bool call_check_writable(struct call *call);

/* The `done` of a call's waiter for an edit: answers with its `status`, or the failure. */
void call_conclude_edit(struct waiter *waiter, const char *failure);

/* Takes over `edits`. Once they are committed it publishes their events, and in any case then runs
 * the call's waiter. */
void call_submit_edit(struct call *call, json_t *edits);

/* Answers with `status` once `edits`, which it takes over, are committed and applied. */
void call_edit(struct call *call, json_t *edits, int status);
