/* The order in which the worker takes its jobs. */
#include <event2/event.h>

#include "base/worker.h"
#include "test.h"

static struct job jobs[7];
static size_t order[COUNT_OF(jobs)];
static size_t done_count;

static void work(struct job *const *batch, size_t count)
{
    (void)batch;
    (void)count;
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
    done_count = 0;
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

static struct counted_job {
    struct job job;
    size_t batch_size;
} counted[JOBS_IN_BATCH + 4];

static void note_batch_size(struct job *const *batch, size_t count)
{
    for (size_t i = 0; i < count; i++)
        CONTAINER_OF(batch[i], struct counted_job, job)->batch_size = count;
}

static void count_done(struct job *job)
{
    done_count += job->has_run;
}

TEST(only_jobs_of_the_first_rank_share_a_batch)
{
    struct event_base *base = event_base_new();
    struct worker *worker = worker_create(base);
    done_count = 0;
    for (size_t i = 0; i < COUNT_OF(counted); i++) {
        counted[i].job = (struct job){
            .rank = i < 2 ? JOB_URGENT : JOB_BATCHED, .work = note_batch_size, .done = count_done};
        worker_submit(worker, &counted[i].job);
    }
    while (done_count < COUNT_OF(counted))
        event_base_loop(base, EVLOOP_ONCE);
    for (size_t i = 0; i < COUNT_OF(counted); i++)
        EXPECT_NUMBER(counted[i].batch_size, i < 2 ? 1 : i < 2 + JOBS_IN_BATCH ? JOBS_IN_BATCH : 2);
    worker_destroy(worker);
    event_base_free(base);
}
