/* What an import is to do. The plan is its call's body, so whatever ends the call frees it, and it
 * lies in the configuration's list "imports" until the import has ended. Its members:
 *
 *   id          of its item in that list
 *   to_put      a document of what the server lacks, or has otherwise
 *   new_vhosts  those of its vhosts that the server lacked
 *   auto_delete the server's auto-delete exchanges, which an undo may leave without bindings
 *   skipped     the findings to answer with, if any were asked for
 *   tries       how often this server has resumed it
 *   made        for each kind of topology, the requests made so far */
#pragma once

#include "admin/http/call.h"
#include "definitions/review.h"

/* Borrows all. `skipped` may be NULL. */
json_t *plan_create(const struct review *review, const json_t *existing, json_t *skipped);

static inline json_t *plan_items(const struct call *call, enum kind kind)
{
    return items_of(json_object_get(call->body, "to_put"), kind);
}

/* A new edit of the configuration, which takes the plan out of it. */
json_t *plan_removal(const struct call *call);

/* Whether the configuration has the plan. */
bool plan_is_pending(const struct call *call);
