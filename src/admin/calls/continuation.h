/* Where a search goes on, as the value of `after`: an id, and then perhaps the store's detail and
 * the queue's name, each after a dot and in base64 for URLs. */
#pragma once

#include "base/buffer.h"
#include "broker/storage.h"

/* The caller frees it. `queue` may be empty. */
char *continuation_format(const struct search_place *place, struct bytes queue);

/* The caller frees the place's detail and `queue`, after a failure too. */
bool continuation_parse(const char *text, struct search_place *place, struct buffer *queue);
