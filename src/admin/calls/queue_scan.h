/* Finds one queue's messages that match a filter, in small steps of a task. They come from memory
 * or from the store, and are as the queue had them when the scan began, or newer. */
#pragma once

#include "admin/http/scheduler.h"
#include "broker/queue/queue.h"

struct queue_scan;

enum scan_step {
    SCAN_FOUND, /* a message, which lasts until the task's step ends */
    SCAN_BUSY,  /* nothing yet */
    SCAN_RESTS, /* nothing yet, and all up to queue_scan_place has been given */
    SCAN_WAITS, /* the task is to pause, and will be resumed */
    SCAN_END,
    SCAN_FAILED
};

/* Borrows `filter` and `task` until queue_scan_close, and copies `after`. */
struct queue_scan *queue_scan_open(struct queue *queue, const struct message_filter *filter,
                                   const struct search_place *after, struct task *task);

/* At any time. What the store is doing for it then ends unheeded. */
void queue_scan_close(struct queue_scan *scan);

/* `room` is what the caller still wants. It rests before it finds more than that, and after each
 * read from the store. Only then can another scan go on from queue_scan_place. */
enum scan_step queue_scan_next(struct queue_scan *scan, struct search_room room,
                               struct listed_message *listed);

const struct search_place *queue_scan_place(const struct queue_scan *scan);

/* Why it has failed, and whether that is the fault of `after`. */
const char *queue_scan_failure(const struct queue_scan *scan, bool *is_bad_place);
