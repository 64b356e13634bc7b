/* Answers with a list of any length, as the query's name, use_regex, sort, sort_reverse, page,
 * page_size and columns ask. Only a pointer and a sort key are kept for each item. It is described
 * once to be selected, and again when the reader is ready for it, unless it has gone by then. */
#pragma once

#include "admin/http/call.h"
#include "admin/http/rows.h"

struct listing;

/* Items are added, and the reply is begun, within the same loop turn. */
struct listing *listing_create(struct call *call);

/* `object` must be noted in the broker's `freed` when it goes. */
void listing_add(struct listing *listing, void *object, describe_fn *describe);

/* Has the samples that the query asks for added to each item. */
void listing_set_samples(struct listing *listing, add_samples_fn *add);

/* Ends the call, and frees the listing, on later loop turns. */
void listing_reply(struct listing *listing);

/* The same, but answers with `item`, which it takes over, and has the whole list as its last
 * member `key`. */
void listing_reply_within(struct listing *listing, json_t *item, const char *key);

/* Answers with the items of an array, which it takes over. */
void call_reply_list(struct call *call, json_t *items);

/* Answers with the items of all the arrays in the call's `texts`. */
void call_reply_joined(struct call *call);

/* Appends parameters that ask other servers for all that call_reply_joined needs, each with `&`
 * before it. */
void listing_write_query_for_parts(const struct call *call, struct buffer *out);
