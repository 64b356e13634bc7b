/* How a message that was replayed says so. */
#pragma once

#include "broker/queue/queue.h"

#define REPLAY_HEADER "x-pgque-replay"             /* the id of the message that it repeats */
#define REPLAY_QUEUE_HEADER "x-pgque-replay-queue" /* in which that has this id */

/* For the message with that id in `queue`: the id of the one that it repeats there, or else its
 * own. A consumer that publishes the headers again makes a message of its own. */
int64_t replay_original_id(const struct message *message, const struct queue *queue, int64_t id);

/* A new message that differs only by the two headers. */
struct message *replay_mark(const struct message *message, const struct queue *queue,
                            int64_t original_id);
