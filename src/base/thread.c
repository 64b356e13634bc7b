#include "base/thread.h"

#include <event2/event.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <unistd.h>
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

#include "base/memory.h"

struct thread {
    const struct thread_calls *calls;
    void *context;
    pthread_t id;
    bool has_started;
    atomic_bool is_let_go; /* by `work` ending, or by abandoning; the second of them cleans up */
    int wake_fd;
    struct event *wake_event;
};

static bool has_abandoned_running;

static void thread_free(struct thread *thread, void (*last_call)(void *context))
{
    void *context = thread->context;
    if (thread->wake_fd >= 0)
        close(thread->wake_fd);
    free(thread);
    last_call(context);
}

static void *run(void *argument)
{
    struct thread *thread = argument;
    thread->calls->work(thread->context);
    if (atomic_exchange(&thread->is_let_go, true))
        thread_free(thread, thread->calls->discard);
    else
        eventfd_write(thread->wake_fd, 1);
    return NULL;
}

static void join_and_free(struct thread *thread, void (*last_call)(void *context))
{
    if (thread->has_started)
        pthread_join(thread->id, NULL);
    thread_free(thread, last_call);
}

static void on_woken(evutil_socket_t wake_fd, short events, void *argument)
{
    (void)wake_fd;
    (void)events;
    struct thread *thread = argument;
    event_free(thread->wake_event);
    join_and_free(thread, thread->calls->done);
}

int thread_create_without_signals(pthread_t *id, void *(*start)(void *), void *argument)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(id, NULL, start, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error;
}

struct thread *thread_start(struct event_base *base, const struct thread_calls *calls,
                            void *context)
{
    struct thread *thread = allocate(sizeof *thread);
    *thread =
        (struct thread){.calls = calls, .context = context, .wake_fd = eventfd(0, EFD_CLOEXEC)};
    thread->wake_event = event_new(base, thread->wake_fd, EV_READ, on_woken, thread);
    thread->has_started =
        thread->wake_fd >= 0 && thread_create_without_signals(&thread->id, run, thread) == 0;
    if (thread->has_started)
        event_add(thread->wake_event, NULL);
    else
        event_active(thread->wake_event, EV_READ, 0);
    return thread;
}

void thread_abandon(struct thread *thread)
{
    if (!thread)
        return;
    event_free(thread->wake_event);
    pthread_t id = thread->id;
    if (!thread->has_started || atomic_exchange(&thread->is_let_go, true)) {
        join_and_free(thread, thread->calls->discard);
        return;
    }
    pthread_detach(id);
    has_abandoned_running = true;
}

void threads_exit_if_abandoned(int status)
{
    if (!has_abandoned_running)
        return;
#ifdef __SANITIZE_ADDRESS__
    __lsan_do_leak_check(); /* it is an exit handler too */
#endif
    _exit(status);
}
