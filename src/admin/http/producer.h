/* An answer that is written piece by piece, as its reader takes it, and the JSON text of arrays. */
#pragma once

#include <jansson.h>

#include "base/buffer.h"

struct producer {
    /* Does a little work, which may add to `out`. False once the answer is whole. */
    bool (*produce)(struct producer *producer, struct buffer *out);
    void (*destroy)(struct producer *producer);
    bool is_metrics; /* and not JSON */
};

/* `text` must last until `release` is called with `owner`. */
struct producer *producer_of_bytes(struct bytes text, void (*release)(void *owner), void *owner);

/* Takes over the contents of `text`. */
struct producer *producer_of_text(struct buffer *text);

void text_add_json(struct buffer *out, const json_t *value);

/* Parses the value at `text`, whatever follows it. */
json_t *text_parse(const char *text, const char **end);

/* Steps through an array in compact JSON that ends with NUL. `at` is its `[`, or the end of an
 * item. Returns where the next item starts, or NULL if there is none. */
const char *text_next_item(const char *at);
