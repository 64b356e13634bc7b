#include "base/worker.h"

#include <event2/event.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/alarm.h"
#include "base/log.h"
#include "base/thread.h"

enum { MOST_THREADS = 16 };

/* The jobs of one thread. */
struct batch {
    struct job *jobs[JOBS_IN_BATCH];
    size_t count; /* 0 while there is no thread */
    pthread_t thread;
    atomic_bool has_ended;
    int wake_fd;
};

struct worker {
    struct list waiting[JOB_RANKS];
    bool took_newest;
    struct batch batches[MOST_THREADS];
    size_t thread_count;
    struct batch *single; /* the one whose job is not JOB_BATCHED */
    int64_t single_began_at;
    int wake_fd;
    struct event *wake_event;
    struct event *spacing; /* while it is pending, only batches start */
};

static void *run(void *context)
{
    struct batch *batch = context;
    batch->jobs[0]->work(batch->jobs, batch->count);
    batch->has_ended = true;
    eventfd_write(batch->wake_fd, 1);
    return NULL;
}

/* From the ranks before `end`. */
static struct job *take_next(struct worker *worker, enum job_rank end)
{
    for (size_t rank = 0; rank < end; rank++) {
        struct list *jobs = &worker->waiting[rank];
        if (list_is_empty(jobs))
            continue;
        if (rank == JOB_ORDINARY)
            worker->took_newest = !worker->took_newest;
        struct list *link =
            rank == JOB_ORDINARY && worker->took_newest ? jobs->previous : jobs->next;
        list_remove(link);
        return CONTAINER_OF(link, struct job, link);
    }
    return NULL;
}

static void fill(struct worker *worker, struct batch *batch)
{
    bool may_take_single = !worker->single && !evtimer_pending(worker->spacing, NULL);
    while (batch->count < JOBS_IN_BATCH && worker->single != batch) {
        struct job *job =
            take_next(worker, may_take_single && !batch->count ? JOB_RANKS : JOB_URGENT);
        if (!job)
            return;
        if (job->begins && !job->begins(job)) {
            job->done(job);
            continue;
        }
        batch->jobs[batch->count++] = job;
        if (job->rank != JOB_BATCHED) {
            worker->single = batch;
            worker->single_began_at = alarm_now();
        }
    }
}

static void end_batch(struct worker *worker, struct batch *batch, bool has_run)
{
    if (worker->single == batch) {
        int64_t rest = worker->single_began_at + batch->jobs[0]->spacing_ms - alarm_now();
        if (rest > 0)
            evtimer_add(worker->spacing, (&(struct timeval){rest / 1000, rest % 1000 * 1000}));
        worker->single = NULL;
    }
    for (size_t i = 0; i < batch->count; i++) {
        batch->jobs[i]->has_run = has_run;
        batch->jobs[i]->done(batch->jobs[i]);
    }
    batch->count = 0;
}

static bool start(struct batch *batch)
{
    batch->has_ended = false;
    int error = thread_create_without_signals(&batch->thread, run, batch);
    if (error)
        log_error("cannot start a thread (error %d)", error);
    return !error;
}

static void join(struct worker *worker, struct batch *batch)
{
    pthread_join(batch->thread, NULL);
    end_batch(worker, batch, true);
}

static void start_next(struct worker *worker, struct batch *batch)
{
    for (fill(worker, batch); batch->count && !start(batch); fill(worker, batch))
        end_batch(worker, batch, false);
}

static void on_woken(evutil_socket_t unused, short events, void *context)
{
    (void)unused;
    (void)events;
    struct worker *worker = context;
    eventfd_read(worker->wake_fd, &(eventfd_t){0});
    for (size_t i = 0; i < worker->thread_count; i++)
        if (worker->batches[i].count && worker->batches[i].has_ended)
            join(worker, &worker->batches[i]);
    for (size_t i = 0; i < worker->thread_count; i++)
        if (!worker->batches[i].count)
            start_next(worker, &worker->batches[i]);
}

static size_t count_threads(void)
{
    cpu_set_t cores;
    int count = sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : MOST_THREADS;
    return count < MOST_THREADS ? (size_t)count : MOST_THREADS;
}

struct worker *worker_create(struct event_base *base)
{
    struct worker *worker = allocate_zeroed(sizeof *worker);
    for (size_t rank = 0; rank < JOB_RANKS; rank++)
        list_init(&worker->waiting[rank]);
    worker->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    worker->wake_event = event_new(base, worker->wake_fd, EV_READ | EV_PERSIST, on_woken, worker);
    worker->spacing = evtimer_new(base, on_woken, worker);
    worker->thread_count = count_threads();
    for (size_t i = 0; i < worker->thread_count; i++)
        worker->batches[i].wake_fd = worker->wake_fd;
    event_add(worker->wake_event, NULL);
    return worker;
}

void worker_destroy(struct worker *worker)
{
    if (!worker)
        return;
    for (size_t i = 0; i < worker->thread_count; i++)
        if (worker->batches[i].count)
            join(worker, &worker->batches[i]);
    for (struct job *job; (job = take_next(worker, JOB_RANKS));)
        job->done(job);
    event_free(worker->spacing);
    event_free(worker->wake_event);
    close(worker->wake_fd);
    free(worker);
}

void worker_submit(struct worker *worker, struct job *job)
{
    job->has_run = false;
    job->spacing_ms = 0;
    list_append(&worker->waiting[job->rank], &job->link);
    event_active(worker->wake_event, EV_READ, 0);
}

bool worker_withdraw(struct job *job)
{
    bool is_waiting = list_is_linked(&job->link);
    list_remove(&job->link);
    return is_waiting;
}
