/* An answer that is written piece by piece, as its reader takes it. */
#pragma once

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
