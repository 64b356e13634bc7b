/* A stream is written one transaction at a time, so that a failure leaves no gap behind it. */
#pragma once

#include "bridge/stream/state.h"

/* Readies a new channel at the target. */
void batch_prepare(struct stream_copy *copy);

/* Publishes the first of the held messages, and asks for their commit. False, with the status's
 * cause set, if the first can never be published. */
bool batch_send(struct stream_copy *copy);

/* After the commit: frees them, gives the source its credit back, and moves the position. */
void batch_settle(struct stream_copy *copy);

/* Frees all held messages. */
void batch_forget(struct stream_copy *copy);

/* Deletes what batch_prepare declared. */
void batch_clean_up(struct stream_copy *copy);
