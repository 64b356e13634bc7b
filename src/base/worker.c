#include "base/worker.h"

#include <event2/event.h>
#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/log.h"

struct worker {
    struct list waiting[JOB_RANKS];
    bool took_newest;
    struct job *running;
    pthread_t thread;
    int bell;
    struct event *rung;
};

static void *run(void *context)
{
    struct worker *worker = context;
    worker->running->work(worker->running);
    eventfd_write(worker->bell, 1);
    return NULL;
}

static struct job *take_next(struct worker *worker)
{
    for (size_t rank = 0; rank < JOB_RANKS; rank++) {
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

/* Signals stay with the loop's thread. */
static bool start(struct worker *worker, struct job *job)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    worker->running = job;
    int error = pthread_create(&worker->thread, NULL, run, worker);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error) {
        log_error("cannot start a thread (error %d)", error);
        worker->running = NULL;
    }
    return !error;
}

static void finish_running(struct worker *worker)
{
    struct job *job = worker->running;
    pthread_join(worker->thread, NULL);
    worker->running = NULL;
    job->has_run = true;
    job->done(job);
}

static void on_rung(evutil_socket_t bell, short events, void *context)
{
    (void)events;
    struct worker *worker = context;
    eventfd_t count;
    if (eventfd_read(bell, &count) == 0)
        finish_running(worker);
    for (struct job *job; !worker->running && (job = take_next(worker));)
        if ((job->begins && !job->begins(job)) || !start(worker, job))
            job->done(job);
}

struct worker *worker_create(struct event_base *base)
{
    struct worker *worker = allocate_zeroed(sizeof *worker);
    for (size_t rank = 0; rank < JOB_RANKS; rank++)
        list_init(&worker->waiting[rank]);
    worker->bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    worker->rung = event_new(base, worker->bell, EV_READ | EV_PERSIST, on_rung, worker);
    event_add(worker->rung, NULL);
    return worker;
}

void worker_destroy(struct worker *worker)
{
    if (!worker)
        return;
    if (worker->running)
        finish_running(worker);
    for (struct job *job; (job = take_next(worker));)
        job->done(job);
    event_free(worker->rung);
    close(worker->bell);
    free(worker);
}

void worker_submit(struct worker *worker, struct job *job)
{
    job->has_run = false;
    list_append(&worker->waiting[job->rank], &job->link);
    event_active(worker->rung, EV_READ, 0);
}

bool worker_withdraw(struct job *job)
{
    bool is_waiting = list_is_linked(&job->link);
    list_remove(&job->link);
    return is_waiting;
}
