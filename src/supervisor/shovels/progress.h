/* What a shovel with src-delete-after keeps in the main database: how many messages it has moved
 * towards a number, and in the end that it is deleted. One request is under way at a time. */
#pragma once

#include "supervisor/supervisor.h"

struct progress_request;

struct progress {
    struct supervisor *supervisor;
    struct json_t *parameter; /* borrowed */
    struct progress_request *request;
    int64_t retry_at;
    bool is_loaded;
    uint64_t saved; /* by all runs of this definition */
};

/* Each does nothing while a request is under way, or has just failed: call it at every review. The
 * first save also loads. */
void progress_save(struct progress *progress, uint64_t moved);
void progress_delete_shovel(struct progress *progress);

void progress_free(struct progress *progress);
