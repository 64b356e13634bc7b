/* Copies a stream to the stream of that name at another broker. It keeps nothing of its own: the
 * target tells how far the copy has come, so after any loss it asks again and goes on from there.
 * docs/bridge.md has the rules. */
#pragma once

#include "bridge/stream/settings.h"

struct stream_copy;

struct stream_copy *stream_copy_create(const struct stream_copy_settings *settings);

/* Ends it as STREAM_COPY_STOPPED on a later turn, after the commit that is under way. */
void stream_copy_stop(struct stream_copy *copy);

/* Accepts NULL. */
void stream_copy_free(struct stream_copy *copy);

const struct stream_copy_status *stream_copy_status(const struct stream_copy *copy);
