/* Answers as compact JSON, which takes a tenth of the memory of jansson's trees. */
#pragma once

#include <jansson.h>

#include "base/buffer.h"

/* The answers of other calls. A NUL follows each. All zero is none. */
struct texts {
    struct buffer *all;
    size_t count;
    size_t capacity;
};

/* Takes over the contents of `text`. Places before `index` that were never set are empty. */
void texts_put(struct texts *texts, size_t index, struct buffer *text);

void texts_free(struct texts *texts);

void text_add_json(struct buffer *out, const json_t *value);

/* Parses the value at `text`, whatever follows it. */
json_t *text_parse(const char *text, const char **end);

/* Steps through an array in compact JSON that ends with NUL. `at` is its `[`, or the end of an
 * item. Returns where the next item starts, or NULL if there is none. */
const char *text_next_item(const char *at);
