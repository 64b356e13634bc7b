/* Finds out which of some servers still run, without logging in to any. */
#pragma once

#include <jansson.h>

struct event_base;
struct roll_call;

/* `answering` has those of the servers that did, and is borrowed. The roll call is freed by then.
 */
typedef void roll_call_done_fn(void *context, json_t *answering);

/* `servers` is an array of objects with a numeric `host` and a `port`. `done` is called on a later
 * loop turn, within a few seconds. */
struct roll_call *roll_call_start(struct event_base *base, json_t *servers, roll_call_done_fn *done,
                                  void *context);

/* Accepts NULL. */
void roll_call_cancel(struct roll_call *call);
