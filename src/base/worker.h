/* Runs slow jobs off the event loop. A thread exists only while it has jobs. */
#pragma once

#include "base/list.h"

struct event_base;
struct worker;

/* A job starts only while none of an earlier rank waits. Those of the first rank run in batches, on
 * as many threads as there are cores. All others run one at a time. */
enum job_rank { JOB_BATCHED, JOB_URGENT, JOB_ORDINARY, JOB_LAST, JOB_RANKS };

enum { JOBS_IN_BATCH = 8 };

struct job {
    struct list link;
    enum job_rank rank;
    bool (*begins)(struct job *job); /* optional; on the loop, and false skips `work` */

    /* On a thread, so it may touch only the jobs. It is the same for all that are JOB_BATCHED. */
    void (*work)(struct job *const *jobs, size_t count);
    void (*done)(struct job *job); /* on the loop, on a later turn, and in any case */
    bool has_run;

    /* `work` may set it. Of those that run one at a time, the next starts no sooner after this. */
    int spacing_ms;
};

struct worker *worker_create(struct event_base *base);

/* Waits for the jobs that run, and skips the others. Accepts NULL. */
void worker_destroy(struct worker *worker);

/* Jobs of one rank run in order, but every second ordinary one is the newest. So a backlog does not
 * hold up a job that comes after it, and later jobs cannot starve one. */
void worker_submit(struct worker *worker, struct job *job);

/* Takes back a job that still waits, for which `done` is then not called. False if it has begun. */
bool worker_withdraw(struct job *job);
