/* Runs slow jobs off the event loop, one at a time. A thread exists only while a job runs. */
#pragma once

#include "base/list.h"

struct event_base;
struct worker;

/* A job runs only while none of an earlier rank waits. */
enum job_rank { JOB_URGENT, JOB_ORDINARY, JOB_LAST, JOB_RANKS };

struct job {
    struct list link;
    enum job_rank rank;
    bool (*begins)(struct job *job); /* optional; on the loop, and false skips `work` */
    void (*work)(struct job *job);   /* on the thread, so it may touch only the job */
    void (*done)(struct job *job);   /* on the loop, on a later turn, and in any case */
    bool has_run;
};

struct worker *worker_create(struct event_base *base);

/* Waits for the job that runs, and skips the others. Accepts NULL. */
void worker_destroy(struct worker *worker);

/* Jobs of one rank run in order, but every second ordinary one is the newest. So a backlog does not
 * hold up a job that comes after it, and later jobs cannot starve one. */
void worker_submit(struct worker *worker, struct job *job);

/* Takes back a job that still waits, for which `done` is then not called. False if it has begun. */
bool worker_withdraw(struct job *job);
