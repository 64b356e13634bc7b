/* Finds out which of some servers still run, without logging in to any. */
#pragma once

#include <jansson.h>

struct event_base;
struct ping;

/* `answering` has those of the servers that did, and is borrowed. The ping is freed by then.
 */
typedef void ping_done_fn(void *context, json_t *answering);

/* `servers` is an array of objects with a numeric `host` and a `port`. `done` is called on a later
 * loop turn, within a few seconds. */
struct ping *ping_start(struct event_base *base, json_t *servers, ping_done_fn *done,
                        void *context);

/* Accepts NULL. */
void ping_cancel(struct ping *ping);
