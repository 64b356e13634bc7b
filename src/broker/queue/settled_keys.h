/* Forgets the keys of messages that leave a queue whose deduplication `ends_when_settled`. A stored
 * queue collects them, and transfer/duplicates.h tells the store. */
#pragma once

#include "broker/queue/queue.h"

/* With no `message` its key is unknown, so all are forgotten. */
void settled_keys_add(struct queue *queue, const struct message *message);

static inline void queue_forget_key(struct queue *queue, const struct message *message)
{
    if (queue->settings.deduplication.ends_when_settled && !queue->deleted)
        settled_keys_add(queue, message);
}
