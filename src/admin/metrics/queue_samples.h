/* Writes the metrics that have a sample for each queue, one at a time, as there may be many. */
#pragma once

#include "admin/http/call.h"

enum { QUEUE_FAMILIES = 5 };

/* Ready, unacked, all messages, consumers, and delayed. */
extern const char *const queue_family_names[QUEUE_FAMILIES];

/* Writes `start`, then if `is_per_object` each queue's counts, and then what `reports` says of its
 * tables. That is the text of /api/pgque/queues, empty if the database did not answer, or NULL if
 * it was not asked. If it was, the queues' ages come before it, and must have been refreshed.
 * Takes over the contents of both buffers. */
struct producer *queue_samples_create(struct broker *broker, struct buffer *start,
                                      bool is_per_object, struct buffer *reports);
