/* When a queue's oldest ready message was published, as far as its entries tell. */
#pragma once

#include "broker/queue/entry.h"

struct oldest_ready {
    int64_t at;      /* NEVER if no entry is ready and dated */
    bool is_certain; /* false if a message that only the store can date may be older */
};

/* Leaves out what a shared queue's group holds. A backlog came after its subqueue's entries, and
 * is taken to be younger. */
struct oldest_ready queue_oldest_ready(const struct queue *queue);
