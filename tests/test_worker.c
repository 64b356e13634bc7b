/* The order in which the worker takes its jobs. */
#include <event2/event.h>

#include "base/worker.h"
#include "test.h"

static struct job jobs[7];
static size_t order[COUNT_OF(jobs)];
static size_t done_count;

static void work(struct job *job)
{
    (void)job;
}

static void done(struct job *job)
{
    order[done_count++] = (size_t)(job - jobs);
}

TEST(jobs_run_by_rank_and_ordinary_ones_from_both_ends)
{
    const enum job_rank ranks[] = {JOB_LAST,     JOB_ORDINARY, JOB_ORDINARY, JOB_ORDINARY,
                                   JOB_ORDINARY, JOB_URGENT,   JOB_URGENT};
    const size_t expected[] = {5, 6, 4, 1, 3, 2, 0};
    struct event_base *base = event_base_new();
    struct worker *worker = worker_create(base);
    for (size_t i = 0; i < COUNT_OF(jobs); i++) {
        jobs[i] = (struct job){.rank = ranks[i], .work = work, .done = done};
        worker_submit(worker, &jobs[i]);
    }
    while (done_count < COUNT_OF(jobs))
        event_base_loop(base, EVLOOP_ONCE);
    for (size_t i = 0; i < COUNT_OF(jobs); i++)
        EXPECT_NUMBER(order[i], expected[i]);
    worker_destroy(worker);
    event_base_free(base);
}
